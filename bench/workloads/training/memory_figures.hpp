#pragma once

#include "bench/workloads/training/tensor.hpp"
#include "results/figures.hpp"

namespace ncclstress::bench {

// Every rank's peak, the first rank's excess by cause, and the driver's view of each GPU without
// what `checking` holds.
TrainingFigures memory_figures(Session& session, const TensorPools& step,
                               const TensorPools& checking);

}  // namespace ncclstress::bench
