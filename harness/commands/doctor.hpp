#pragma once

#include "harness/commands/audience.hpp"
#include "harness/doctor/user_job.hpp"

namespace ncclstress {

// `ncclstress doctor`, on the machine or, if it has a command, on `job`. Returns the exit status.
int run_doctor(const Options& options, const UserJob& job, Audience& audience);

}  // namespace ncclstress
