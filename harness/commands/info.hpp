#pragma once

#include "harness/plan/options.hpp"

namespace ncclstress {

// `ncclstress info`. Returns the exit status.
int show_info(const Options& options);

}  // namespace ncclstress
