#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective scatter() {
  return {.traits = {.name = "scatter", .rooted = true, .in_place = true, .split = true},
          .primitive = Primitive::scatter,
          .bus_factor = all_but_own_part,
          .layout = [](const Shape& shape) {
            Layout layout{.outputs = {{shape.part, shape.own_part_at()}},
                          .receive_at = shape.own_part_at()};
            if (shape.is_root()) layout.inputs = {{shape.bytes}};
            return layout;
          }};
}

}  // namespace ncclstress::bench
