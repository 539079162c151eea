#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective reduce() {
  return {.traits = {.name = "reduce", .reduces = true, .rooted = true, .in_place = true},
          .primitive = Primitive::reduce,
          .layout = [](const Shape& shape) {
            Layout layout{.inputs = {{shape.bytes}}};
            if (shape.is_root()) layout.outputs = {{shape.bytes}};
            return layout;
          }};
}

}  // namespace ncclstress::bench
