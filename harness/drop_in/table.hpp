#pragma once

#include <memory>

#include "harness/commands/audience.hpp"

namespace ncclstress {

// Prints nccl-tests' table on standard output. There is a result file only with --out.
std::unique_ptr<Audience> table_audience(const Options& options);

}  // namespace ncclstress
