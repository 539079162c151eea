// Corrects what the output of a job says with the exit status that `watch` has recorded.
#pragma once

#include "results/records.hpp"

namespace ncclstress {

// `logs` are the findings from the output of a job that ended with `status`, which is not 0.
Findings with_failed_status(Findings logs, int status, bool has_unexplained_errors);

}  // namespace ncclstress
