// Runs the user's own command under a deadline, and leaves none of its processes behind.
#pragma once

#include <string>
#include <vector>

#include "harness/supervise/crew.hpp"
#include "results/records.hpp"

namespace ncclstress {

struct UserJob {
  std::vector<std::string> command;
  double deadline_s = 120;
};

struct JobOutcome {
  Status status = Status::ok;  // a job that still prints at the deadline has not failed
  bool cut_short = false;
  std::string reason;
  std::vector<std::string> last_lines;  // other than NCCL's
  std::vector<Finding> explained;       // all that its output shows
};

// `label` names its log file. Throws UsageError if the command cannot start, and Stopped.
JobOutcome run_user_job(const UserJob& job, Settings settings, const Watch& watch,
                        const std::string& label);

}  // namespace ncclstress
