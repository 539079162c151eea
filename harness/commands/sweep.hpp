// The quick check and the sweep: inventory, plan, cases, conclusions.
#pragma once

#include "harness/commands/audience.hpp"
#include "harness/plan/options.hpp"

namespace ncclstress {

// Returns the exit status.
int run_sweep(const Options& options, Audience& audience);

}  // namespace ncclstress
