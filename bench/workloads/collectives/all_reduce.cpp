#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

Collective all_reduce() {
  return {.traits = {.name = "all_reduce", .reduces = true, .in_place = true},
          .primitive = Primitive::all_reduce,
          .bus_factor = [](double ranks) { return 2 * all_but_own_part(ranks); },
          .layout =
              [](const Shape& shape) {
                return Layout{.inputs = {{shape.bytes}}, .outputs = {{shape.bytes}}};
              }};
}

}  // namespace ncclstress::bench
