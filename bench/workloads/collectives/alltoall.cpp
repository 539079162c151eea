#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

// Each rank ends with a pattern of its own, to which every rank has sent a part.
Collective alltoall() {
  return {.traits = {.name = "alltoall", .split = true},
          .primitive = Primitive::alltoall,
          .bus_factor = all_but_own_part,
          .layout = [](const Shape& shape) {
            Layout layout{.outputs = {{.bytes = shape.bytes, .pattern = shape.rank}}};
            for (int to = 0; to < shape.ranks; ++to) {
              layout.inputs.push_back({shape.part, shape.own_part_at(), to, to * shape.part});
            }
            return layout;
          }};
}

}  // namespace ncclstress::bench
