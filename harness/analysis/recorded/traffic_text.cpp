#include "harness/analysis/recorded/traffic_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/recorded/operations.hpp"
#include "harness/analysis/recorded/period.hpp"
#include "harness/plan/traffic_file.hpp"

namespace ncclstress::recorded {
namespace {

constexpr std::size_t kMostCallsWithoutStep = 2000;

void require_every_rank(const hangs::JobTrace& trace) {
  bool whole = std::ssize(trace.ranks) >= trace.world_size;
  std::set<std::uint32_t> used;
  for (const auto& [rank, record] : trace.ranks) {
    for (const hangs::Call& call : record.calls) used.insert(call.group);
  }
  if (used.empty()) throw NoTraffic("the job made no call that was recorded");
  for (const std::uint32_t group : used)
    whole = whole && !contains(trace.groups.at(group).members, hangs::kUnknownRank);
  if (!whole) throw MissingRanks("some ranks have no record of their own");
}

std::string keys_text(const Operation& operation) {
  if (operation.workload == "send")
    return fmt::format(" from={} to={}", operation.root, operation.receiver);
  return operation.root > 0 ? fmt::format(" root={}", operation.root) : "";
}

// Equal operations get equal numbers. The sizes of an all-to-all may change with every step.
std::vector<int> kinds_of(const JobOperations& operations, const std::vector<std::size_t>& order) {
  std::map<std::tuple<std::string, std::uint32_t, std::uint64_t, std::string, int, int>, int> known;
  std::vector<int> kinds;
  for (const std::size_t index : order) {
    const Operation& each = operations.all[index];
    const bool alltoall = each.workload.starts_with("alltoall");
    kinds.push_back(
        known
            .try_emplace({alltoall ? "alltoall" : each.workload, each.group,
                          alltoall ? 0 : each.bytes, each.type, each.root, each.receiver},
                         known.size())
            .first->second);
  }
  return kinds;
}

struct RecordedStep {
  std::vector<std::size_t> operations;
  std::size_t repeats = 0;  // 0 if no step was found
};

// A job may start with many small calls that repeat, such as the broadcasts of its parameters. What
// repeats after them is its step, if that moves more bytes.
std::optional<Period> period_of_step(const JobOperations& operations,
                                     const std::vector<std::size_t>& order) {
  const std::vector<int> kinds = kinds_of(operations, order);
  const std::optional<Period> most_calls = find_period(kinds);
  if (!most_calls) return std::nullopt;
  const std::size_t end = most_calls->first + most_calls->covered;
  std::optional<Period> later =
      find_period({kinds.begin() + static_cast<std::ptrdiff_t>(end), kinds.end()});
  if (!later) return most_calls;
  later->first += end;
  const auto bytes_in = [&](const Period& period) {
    std::uint64_t bytes = 0;
    for (const std::size_t index : std::span(order).subspan(period.first, period.covered))
      bytes += operations.all[index].bytes;
    return bytes;
  };
  return bytes_in(*later) > bytes_in(*most_calls) ? later : most_calls;
}

// Ranks that never call each other, such as the replicas of a server, each add their own step.
RecordedStep find_step(const JobOperations& operations) {
  RecordedStep step;
  std::set<int> covered;
  for (const auto& [rank, own] : operations.by_rank) {
    if (covered.contains(rank) || own.empty()) continue;
    const std::vector<std::size_t> order = order_from(operations, rank);
    const std::optional<Period> period = period_of_step(operations, order);
    const std::size_t length =
        period ? period->length : std::min(order.size(), kMostCallsWithoutStep);
    const std::span chosen =
        std::span(order).subspan(period ? period->first : order.size() - length, length);
    if (step.operations.empty()) step.repeats = period ? period->covered / period->length : 0;
    std::set<int> reached;
    for (const std::size_t index : chosen)
      reached.insert(operations.all[index].ranks.begin(), operations.all[index].ranks.end());
    if (std::ranges::any_of(reached, [&](int each) { return covered.contains(each); })) continue;
    covered.merge(reached);
    step.operations.insert(step.operations.end(), chosen.begin(), chosen.end());
  }
  return step;
}

class TrafficWriter {
 public:
  TrafficWriter(const hangs::JobTrace& trace, int ranks) : trace_(trace), ranks_(ranks) {}

  void add(const Operation& operation) {
    std::string type = operation.type;
    if (type.starts_with("float8")) type.replace(0, 6, "fp8");
    const std::string line =
        fmt::format("{} {} {} {}{}", operation.workload, name_of(operation.group), operation.bytes,
                    type, keys_text(operation));
    if (lines_.empty() || lines_.back().first != line) lines_.emplace_back(line, 0);
    ++lines_.back().second;
  }

  std::string text() const {
    std::string all = fmt::format("ranks {}\n{}\n", ranks_, groups_);
    for (const auto& [line, times] : lines_)
      all += times > 1 ? fmt::format("{} times={}\n", line, times) : line + '\n';
    return all;
  }

 private:
  const std::string& name_of(std::uint32_t group) {
    const auto [entry, fresh] = names_.try_emplace(group);
    if (!fresh) return entry->second;
    const hangs::Ranks& members = trace_.groups.at(group).members;
    const bool sorted = std::ranges::is_sorted(members);
    if (sorted && std::ssize(members) == ranks_ && !std::exchange(has_all_, true))
      return entry->second = kAllRanks;
    entry->second = fmt::format("g{}", names_.size() - (has_all_ ? 1 : 0));
    groups_ +=
        fmt::format("group {} {}\n", entry->second,
                    sorted ? ranges_text(members) : fmt::format("{}", fmt::join(members, ",")));
    return entry->second;
  }

  const hangs::JobTrace& trace_;
  int ranks_;
  std::map<std::uint32_t, std::string> names_;
  bool has_all_ = false;
  std::string groups_;
  std::vector<std::pair<std::string, std::size_t>> lines_;
};

}  // namespace

std::string traffic_text(const hangs::JobTrace& trace) {
  require_every_rank(trace);
  const JobOperations operations = join_calls(trace);
  const RecordedStep step = find_step(operations);
  if (step.operations.empty())
    throw NoTraffic(
        "no call between two ranks was recorded. Each rank must be a process, and calls in CUDA "
        "graphs are not recorded");
  if (step.operations.size() > kMaxTrafficCalls)
    throw NoTraffic(fmt::format("a step of the job has over {} calls", kMaxTrafficCalls));
  TrafficWriter writer(trace, std::max(trace.world_size, trace.ranks.rbegin()->first + 1));
  for (const std::size_t index : step.operations) writer.add(operations.all[index]);
  std::string text = step.repeats > 0 ? fmt::format(
                                            "# One step of a job that `ncclstress watch` recorded. "
                                            "The record holds it {} times.\n",
                                            step.repeats)
                                      : "# The last calls of a job that `ncclstress watch` "
                                        "recorded. No sequence of calls repeats.\n";
  if (trace.has_graphs) text += "# The job also used CUDA graphs, whose calls are missing here.\n";
  text += "# The record does not show the waits between groups, the reduction or the placement.\n";
  return text + writer.text();
}

}  // namespace ncclstress::recorded
