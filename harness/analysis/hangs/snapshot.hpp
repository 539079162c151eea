// What `watch` notes about the processes on its host, at a stall and at the end of the job.
#pragma once

#include "common/json_fwd.hpp"
#include "harness/analysis/hangs/job_trace.hpp"

namespace ncclstress::hangs {

struct Snapshot {
  std::string host;
  int world_size = 0;
  bool on_one_host = false;
  int tasks = 1;  // how many `watch` processes the job has; each sees only its own ranks
  std::optional<int> exit_status;  // empty at a stall
  std::vector<RankProcess> processes;
};

std::string snapshot_text(const Snapshot& snapshot);

bool is_snapshot(std::string_view start);

// Throws DamagedTrace.
Snapshot parse_snapshot(const Json& json);

}  // namespace ncclstress::hangs
