// Chooses the cases of a run. Axes that the user gave are multiplied; the rest are covered.
#pragma once

#include <vector>

#include "harness/plan/machine.hpp"

namespace ncclstress {

// Numbered from 1. Throws UsageError when the options ask for what this machine does not have.
std::vector<Case> plan_cases(const Options& options, const Machine& machine);

}  // namespace ncclstress
