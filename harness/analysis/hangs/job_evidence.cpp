#include "harness/analysis/hangs/job_evidence.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/lists.hpp"
#include "harness/analysis/hangs/diagnosis.hpp"
#include "harness/analysis/hangs/late_rank.hpp"
#include "harness/analysis/hangs/ras_findings.hpp"
#include "harness/analysis/hangs/rules.hpp"
#include "harness/causes/catalogue.hpp"
#include "results/parse_line.hpp"

namespace ncclstress::hangs {
namespace {

bool is_pickle(std::string_view start) {
  return start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
}

bool is_json_dump(std::string_view start) {
  static const RE2 kStart(
      R"re(^(?:\xEF\xBB\xBF)?\s*\{(?s:.)*"(?:pg_config|collective_seq_id)"\s*:)re", RE2::Latin1);
  return RE2::PartialMatch({start.data(), start.size()}, kStart);
}

Json json_in(std::string_view bytes) {
  if (const std::size_t end = bytes.rfind('}'); end != std::string_view::npos)
    bytes = bytes.substr(0, end + 1);
  std::optional<Json> json =
      parse_line(std::string(bytes.substr(std::min(bytes.find('{'), bytes.size()))));
  if (!json) throw DamagedTrace("it is cut short, or is not JSON");
  return std::move(*json);
}

void add_processes(JobTrace& trace, const Snapshot& snapshot,
                   const std::map<RasProcess, int>& ring_ranks) {
  trace.world_size = std::max(trace.world_size, snapshot.world_size);
  for (const RankProcess& process : snapshot.processes) {
    const auto known = ring_ranks.find({process.host, process.pid});
    if (known != ring_ranks.end()) {
      trace.ranks[known->second].process = process;
    } else if (process.rank >= 0 && trace.ranks[process.rank].process.pid == 0) {
      trace.ranks[process.rank].process = process;
    }
  }
}

}  // namespace

bool is_trace(std::string_view start) {
  return is_ring(start) || is_pickle(start) || is_snapshot(start) || is_ras_json(start) ||
         is_json_dump(start) || is_ras_text(start);
}

void JobEvidence::add(const std::string& path, std::string_view bytes) {
  try {
    parse(path, bytes);
  } catch (const DamagedTrace& damage) {
    warnings.push_back(fmt::format("{} was left out, because {}.", path, damage.what()));
  }
}

void JobEvidence::parse(const std::string& path, std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 1 << 16);
  const auto add_dump = [&](const Pickle& dump) {
    const auto entries = dump.items(dump.field(dump.root(), "entries"));
    if (!entries.empty())
      progress_mark_ +=
          static_cast<std::uint64_t>(dump.number(dump.field(entries.back(), "record_id")));
    if (!dumps_.add(dump, std::filesystem::path(path).filename().string()))
      add_once(warnings,
               "some ranks have several dumps, and the latest were used. Give the files of only "
               "one job.");
  };
  if (is_ring(start)) {
    progress_mark_ += rings_.emplace_back(parse_ring(bytes)).header.calls;
  } else if (is_pickle(start)) {
    add_dump(Pickle(bytes));
  } else if (is_snapshot(start)) {
    Snapshot snapshot = parse_snapshot(json_in(bytes));
    if (snapshot.exit_status) exit_statuses_.push_back(*snapshot.exit_status);
    if (!snapshot.exit_status) stalls_.push_back(std::move(snapshot));
  } else if (is_ras_json(start)) {
    add_report(parse_ras_json(json_in(bytes)));
  } else if (is_json_dump(start)) {
    add_dump(Pickle(json_in(bytes)));
  } else {
    add_report(parse_ras_text(bytes));
  }
}

// The latest report has the highest counts, and JSON holds more than text.
void JobEvidence::add_report(RasReport report) {
  for (const RasCommunicator& communicator : report.communicators) {
    for (const auto& [function, counts] : communicator.counts) {
      for (const auto& [count, same] : counts) progress_mark_ += count * same.ranks;
    }
  }
  if (!ras_ || report.launches > ras_->launches) ras_ = std::move(report);
}

JobTrace JobEvidence::joined_trace() {
  // A snapshot leaves out the processes of an earlier attempt of the job.
  std::map<std::string, std::vector<int>> pids_by_host;
  for (const Snapshot& snapshot : stalls_) {
    for (const RankProcess& process : snapshot.processes)
      pids_by_host[process.host].push_back(process.pid);
  }
  std::erase_if(rings_, [&](const ProcessRing& ring) {
    return pids_by_host.contains(ring.host) &&
           !contains(pids_by_host.at(ring.host), ring.header.pid);
  });
  JobTrace trace = rings_.empty() ? dumps_.take_trace() : trace_of_rings(std::move(rings_));
  std::map<RasProcess, int> ring_ranks;
  for (const auto& [rank, record] : trace.ranks)
    ring_ranks[{record.process.host, record.process.pid}] = rank;
  for (const Snapshot& snapshot : stalls_) add_processes(trace, snapshot, ring_ranks);
  trace.has_all_processes = std::ranges::any_of(stalls_, [this](const Snapshot& snapshot) {
    return snapshot.on_one_host && snapshot.tasks <= std::ssize(stalls_);
  });
  return trace;
}

std::optional<int> JobEvidence::failed_status() const {
  const int status = exit_statuses_.empty() ? 0 : std::ranges::max(exit_statuses_);
  return status != 0 && stalls_.empty() ? std::optional(status) : std::nullopt;
}

Findings JobEvidence::findings() {
  if (rings_.empty() && dumps_.empty() && !ras_ && stalls_.empty() && exit_statuses_.empty())
    return {};
  JobTrace trace = joined_trace();
  if (ras_ && trace.ranks.empty() && stalls_.empty() && exit_statuses_.empty())
    return or_else(ras_findings(*ras_, trace), {undecided_ras_finding(*ras_)});
  if (!stalls_.empty() || exit_statuses_.empty()) return diagnose_stall(std::move(trace), ras_);

  const CallIndex index(trace);
  Findings findings = late_rank_findings(index);
  if (std::ranges::all_of(exit_statuses_, [](int status) { return status == 0; })) {
    const Findings wrong_calls = unnoticed_mismatch_findings(index);
    findings.insert(findings.begin(), wrong_calls.empty()
                                          ? finding_of(Cause::none, {"the job ended with status 0"})
                                          : wrong_calls.front());
    return findings;
  }
  // The ranks of a job that fails end at different points, so one that is behind proves nothing.
  const Finding first = diagnose_stall(std::move(trace), std::nullopt).front();
  if (is_wrong_call(first)) findings.insert(findings.begin(), first);
  return findings;
}

}  // namespace ncclstress::hangs
