#include <fmt/format.h>

#include "common/lists.hpp"
#include "harness/analysis/hangs/history.hpp"
#include "harness/analysis/hangs/rules.hpp"
#include "harness/analysis/hangs/trace_text.hpp"

namespace ncclstress::hangs {
namespace {

template <class Test>
Ranks ranks_where(const JobTrace& trace, const Test& test) {
  Ranks ranks;
  for (const auto& [rank, record] : trace.ranks) {
    if (test(rank, record)) ranks.push_back(rank);
  }
  return ranks;
}

// The source is the line at which the rank is now, or else that of its last call.
Finding blame_process(const JobTrace& trace, Cause cause, const Ranks& ranks,
                      std::string statement) {
  const RankTrace& record = trace.ranks.at(ranks.front());
  std::optional<std::string> source = source_of(record.process.stack);
  if (source) statement += ", at " + *source;
  if (!source && !record.calls.empty()) source = source_of(trace, record.calls.back());
  Finding finding = blame(trace, cause, ranks, statement, source);
  if (!record.calls.empty()) {
    finding.evidence.push_back(fmt::format("the last call of rank {} was {}", ranks.front(),
                                           call_text(trace, record.calls.back())));
  }
  return finding;
}

// A collective that needs all ranks has ended on the others, so this rank's part has been sent.
Findings stuck_gpu_findings(const JobTrace& trace, const WaitGraph& graph) {
  Ranks ranks;
  const Wait* first = nullptr;
  for (const Wait& wait : graph.waits) {
    if (!wait.call->needs_all_ranks || wait.finished.size() < wait.waiting.size() ||
        !wait.absent.empty())
      continue;
    append(ranks, wait.waiting);
    if (first == nullptr) first = &wait;
  }
  if (first == nullptr) return {};
  Finding finding = blame(trace, Cause::rank_gpu_stuck, ranks,
                          "{has} not finished a call that the other ranks have finished",
                          source_of(trace, *first->call));
  finding.evidence.push_back(fmt::format("{} finished {}", rank_list_text(first->finished),
                                         call_place_text(trace, *first->call)));
  return {finding};
}

// Most ranks have gone on to something else, and a few wait in a call that is new to them.
Findings extra_call_findings(const JobTrace& trace, const WaitGraph& graph, const Ranks& idle) {
  const bool have_gone_on = std::ranges::all_of(idle, [&](int rank) {
    const RankProcess& process = trace.ranks.at(rank).process;
    return process.state == ProcessState::dead || is_in_distributed_call(process.stack);
  });
  if (!have_gone_on || graph.waits.size() != 1) return {};
  const Wait& wait = graph.waits.front();
  const std::optional<Expectation> expected =
      expectation_for(trace.ranks.at(wait.waiting.front()), *wait.call);
  if (wait.absent.size() <= wait.waiting.size() ||
      (expected && same_call(*expected->usual, *wait.call)))
    return {};
  return {with_fix(
      blame(trace, Cause::collective_mismatch, wait.waiting,
            "made a call that the other ranks did not make: " + call_text(trace, *wait.call),
            source_of(trace, *wait.call)),
      "Make every rank of the group make that call, or none. Look for a condition on the rank "
      "around it.")};
}

bool waits_in_unrecorded_call(const RankTrace& record) {
  return is_in_distributed_call(record.process.stack);
}

// The ranks that are neither in a recorded call nor in torch.distributed.
Ranks ranks_outside_calls(const JobTrace& trace, const WaitGraph& graph) {
  return ranks_where(trace, [&](int rank, const RankTrace& record) {
    return !graph.current.contains(rank) && !record.process.stack.empty() &&
           !waits_in_unrecorded_call(record);
  });
}

Ranks ranks_without_process(const JobTrace& trace) {
  Ranks missing;
  for (int rank = 0; rank < trace.world_size; ++rank) {
    if (!trace.ranks.contains(rank)) missing.push_back(rank);
  }
  return missing;
}

Finding unseen_finding(const JobTrace& trace, const Ranks& unseen, std::size_t seen) {
  Finding finding =
      finding_of(Cause::rank_unseen,
                 {fmt::format("all ranks that can be seen wait, and there is no record of {}",
                              rank_list_text(unseen))});
  // A rank that is stuck or dead often leaves no record, but so do the ranks of a whole host.
  if (unseen.size() <= seen && !contains(unseen, kUnknownRank) &&
      unseen.size() < trace.ranks.size())
    finding.ranks = unseen;
  return finding;
}

}  // namespace

Findings absent_rank_findings(const CallIndex& index, const WaitGraph& graph) {
  const JobTrace& trace = index.trace();
  Ranks idle = awaited_idle_ranks(index, graph);
  if (Findings extra = extra_call_findings(trace, graph, idle); !extra.empty() && !idle.empty())
    return extra;

  const Ranks stopped = ranks_where(trace, [](int /*rank*/, const RankTrace& record) {
    return record.process.state == ProcessState::stopped;
  });
  // A rank that has done its work and ended is not a fault.
  const Ranks dead = ranks_where(trace, [&](int rank, const RankTrace& record) {
    return record.process.state == ProcessState::dead &&
           (std::ranges::binary_search(idle, rank) || graph.current.contains(rank));
  });
  Findings findings;
  if (!stopped.empty())
    findings.push_back(blame_process(trace, Cause::rank_stopped, stopped, "{is} stopped"));
  if (!dead.empty())
    findings.push_back(blame_process(trace, Cause::rank_dead, dead, "{has} ended"));
  if (findings.empty()) findings = stuck_gpu_findings(trace, graph);
  if (!findings.empty()) return findings;

  // A rank in torch.distributed may itself wait for another, through Gloo or for a new group.
  const Ranks outside = ranks_outside_calls(trace, graph);
  Ranks busy = idle;
  std::erase_if(busy, [&](int rank) { return waits_in_unrecorded_call(trace.ranks.at(rank)); });
  if (busy.empty() && !idle.empty()) busy = or_else(outside, idle);
  if (busy.empty()) return {};
  return {blame_process(trace, Cause::rank_busy, busy, "{is} outside NCCL while other ranks wait")};
}

Findings stack_findings(const JobTrace& trace, const WaitGraph& graph) {
  const Ranks waiting = ranks_where(trace, [&](int rank, const RankTrace& record) {
    // NCCL tells the peer of a transfer only when it has connected to it.
    if (graph.current.contains(rank))
      return graph.current.at(rank).front().kind != CallKind::collective &&
             graph.current.at(rank).front().number == 0;
    return waits_in_unrecorded_call(record);
  });
  if (waiting.empty()) return {};
  const Ranks dead = ranks_where(trace, [](int /*rank*/, const RankTrace& record) {
    return record.process.state == ProcessState::dead;
  });
  const Ranks outside = ranks_outside_calls(trace, graph);
  const Ranks missing = ranks_without_process(trace);
  if (!missing.empty() && trace.has_all_processes)
    return {blame(trace, Cause::rank_not_started, missing, "{has} no process", std::nullopt)};
  if (!dead.empty()) return {blame_process(trace, Cause::rank_dead, dead, "{has} ended")};
  if (!outside.empty()) {
    const auto is_joining = [&](int rank) {
      return contains_frame(trace.ranks.at(rank).process.stack, "init_process_group");
    };
    // Under torchrun, the others do not wait until their first collective.
    const auto has_joined = [&](int rank) {
      return trace.ranks.at(rank).process.has_process_group;
    };
    if (std::ranges::none_of(outside, has_joined) &&
        (std::ranges::any_of(waiting, is_joining) || std::ranges::all_of(waiting, has_joined)))
      return {blame_process(trace, Cause::rank_not_started, outside, "{has} not joined the job")};
    return {blame_process(trace, Cause::rank_busy, outside,
                          "{is} outside NCCL while other ranks wait")};
  }
  if (!missing.empty()) return {unseen_finding(trace, missing, waiting.size())};
  if (waiting.size() != trace.ranks.size()) return {};

  std::map<std::optional<std::string>, Ranks> by_source;
  for (const int rank : waiting)
    by_source[source_of(trace.ranks.at(rank).process.stack)].push_back(rank);
  const auto& [source, most] = *std::ranges::max_element(
      by_source, {}, [](const auto& entry) { return entry.second.size(); });
  if (by_source.size() > 1) {
    const Ranks others = 2 * most.size() > waiting.size() ? without(waiting, most) : waiting;
    return {blame_process(trace, Cause::wait_cycle, others,
                          "{is} in another call than the other ranks")};
  }
  Finding finding = finding_of(
      Cause::stuck_in_collective,
      {fmt::format("all ranks wait in the same call, at {}", source.value_or("an unknown line"))});
  finding.source = source;
  return {finding};
}

Findings unfinished_call_findings(const JobTrace& trace, const WaitGraph& graph) {
  Ranks unseen;
  for (const Wait& wait : graph.waits) {
    if (!wait.awaited().empty()) continue;
    if (wait.unseen.empty()) {
      Finding finding = finding_of(Cause::stuck_in_collective,
                                   {fmt::format("the ranks agree about {}, and it does not finish",
                                                call_place_text(trace, *wait.call))});
      finding.source = source_of(trace, *wait.call);
      return {finding};
    }
  }
  for (const Wait& wait : graph.waits) append(unseen, wait.unseen);
  if (unseen.empty()) return {};
  unseen = sorted_set(unseen);
  if (contains(unseen, kUnknownRank)) unseen = or_else(ranks_without_process(trace), unseen);
  return {unseen_finding(trace, unseen, graph.current.size())};
}

}  // namespace ncclstress::hangs
