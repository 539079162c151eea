#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective broadcast() {
  return {.traits = {.name = "broadcast", .rooted = true, .in_place = true},
          .primitive = Primitive::broadcast,
          .layout = [](const Shape& shape) {
            Layout layout{.outputs = {{shape.bytes}}};
            if (shape.is_root()) layout.inputs = {{shape.bytes}};
            return layout;
          }};
}

}  // namespace ncclstress::bench
