// What is risky about a host. None of it is a fault: only a probe that fails shows one.
#pragma once

#include <vector>

#include "harness/plan/machine.hpp"

namespace ncclstress {

// Reads sysfs and procfs too.
std::vector<Finding> check_host(const Machine& machine);
// Misspelt and harmful NCCL variables.
std::vector<Finding> check_variables(const std::vector<InheritedSetting>& settings);

}  // namespace ncclstress
