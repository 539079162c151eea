#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective all_gather() {
  return {.traits = {.name = "all_gather", .in_place = true, .split = true},
          .primitive = Primitive::all_gather,
          .bus_factor = all_but_own_part,
          .layout = [](const Shape& shape) {
            return Layout{.inputs = {{shape.part, shape.own_part_at()}},
                          .outputs = {{shape.bytes}},
                          .send_at = shape.own_part_at()};
          }};
}

}  // namespace ncclstress::bench
