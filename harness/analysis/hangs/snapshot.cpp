#include "harness/analysis/hangs/snapshot.hpp"

#include "common/json.hpp"

namespace ncclstress::hangs {

NCCLSTRESS_JSON(Frame, file, line, function)
NCCLSTRESS_JSON(RankProcess, host, pid, rank, state, stack, has_process_group)
NCCLSTRESS_JSON(Snapshot, host, world_size, on_one_host, tasks, exit_status, processes)

std::string snapshot_text(const Snapshot& snapshot) {
  Json json{{"kind", "watch-snapshot"}};
  to_json(json, snapshot);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

bool is_snapshot(std::string_view start) {
  return start.starts_with(R"({"kind":"watch-snapshot")");
}

Snapshot parse_snapshot(const Json& json) {
  Snapshot snapshot;
  try {
    from_json(json, snapshot);
  } catch (const std::exception&) {
    throw DamagedTrace("it is damaged");
  }
  if (snapshot.world_size > kMostRanks) throw DamagedTrace("it is damaged");
  return snapshot;
}

}  // namespace ncclstress::hangs
