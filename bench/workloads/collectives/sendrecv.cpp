#include "bench/workloads/registry.hpp"

namespace ncclstress::bench {

// Each rank sends to the next and receives from the one before.
Collective sendrecv() {
  return {.traits = {.name = "sendrecv"},
          .layout =
              [](const Shape& shape) {
                return Layout{.inputs = {{.bytes = shape.bytes, .pattern = shape.rank}},
                              .outputs = {{.bytes = shape.bytes, .pattern = shape.ahead(-1)}}};
              },
          .enqueue =
              [](const Operation& operation) {
                operation.send(operation.shape.ahead(1), 0, operation.shape.bytes);
                operation.receive(operation.shape.ahead(-1), 0, operation.shape.bytes);
              }};
}

}  // namespace ncclstress::bench
