#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective reduce_scatter() {
  return {.traits = {.name = "reduce_scatter", .reduces = true, .in_place = true, .split = true},
          .primitive = Primitive::reduce_scatter,
          .bus_factor = all_but_own_part,
          .layout = [](const Shape& shape) {
            return Layout{.inputs = {{shape.bytes}},
                          .outputs = {{shape.part, shape.own_part_at()}},
                          .receive_at = shape.own_part_at()};
          }};
}

}  // namespace ncclstress::bench
