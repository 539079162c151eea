#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective gather() {
  return {.traits = {.name = "gather", .rooted = true, .in_place = true, .split = true},
          .primitive = Primitive::gather,
          .bus_factor = all_but_own_part,
          .layout = [](const Shape& shape) {
            Layout layout{.inputs = {{shape.part, shape.own_part_at()}},
                          .send_at = shape.own_part_at()};
            if (shape.is_root()) layout.outputs = {{shape.bytes}};
            return layout;
          }};
}

}  // namespace ncclstress::bench
