// What every command derives from its options.
#pragma once

#include "harness/plan/machine.hpp"
#include "harness/supervise/crew.hpp"

namespace ncclstress {

// Starts the clock of --max-time.
Watch watch_for(const Options& options);

// Without a plan.
Run run_record(const Options& options, const Machine& machine);

}  // namespace ncclstress
