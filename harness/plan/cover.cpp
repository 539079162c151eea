#include "harness/plan/cover.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/lists.hpp"
#include "harness/errors.hpp"
#include "harness/plan/algorithms.hpp"
#include "harness/plan/axes.hpp"
#include "harness/plan/points.hpp"
#include "harness/plan/settings.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kMaxPlannedPoints = 200'000;

class Cover {
 public:
  Cover(const Options& options, const Machine& machine)
      : options_(options), machine_(machine), axes_(resolve_axes(options, machine)) {}

  std::vector<Case> cases() {
    for (const Transport transport : axes_.transports) {
      for (const int count : counts_for(transport)) {
        for (const Devices& devices : subsets(count)) {
          add_launches({.devices = devices, .transport = transport});
        }
      }
    }
    std::vector<Case> repeated;
    check_size(options_.repeats);
    for (int repeat = 0; repeat < options_.repeats; ++repeat) {
      for (Case c : cases_) {
        c.repeat = repeat;
        repeated.push_back(std::move(c));
      }
    }
    return repeated;
  }

 private:
  int most() const { return axes_.counts.back(); }
  bool is_widest(const Case& c) const { return static_cast<int>(c.devices.size()) == most(); }

  // The user's own transport gets every count; the others get the two ends.
  std::vector<int> counts_for(Transport transport) const {
    if (!options_.counts.empty() || transport == axes_.transports.front()) return axes_.counts;
    return sorted_set<int>({axes_.counts.front(), most()});
  }

  // Subsets rotate over the chosen devices. The widest are repeated until each has had a turn.
  std::vector<Devices> subsets(int count) {
    const Devices& chosen = machine_.chosen;
    const std::size_t size = count;
    if (size == chosen.size()) return {chosen};
    std::vector<Devices> list(count == most() ? (chosen.size() + size - 1) / size : 1);
    for (Devices& subset : list) {
      while (subset.size() < size) subset.push_back(chosen[rotation_++ % chosen.size()]);
      std::ranges::sort(subset);
    }
    return list;
  }

  // In a sweep every transport meets both launch modes: processes at its fewest devices, a thread
  // elsewhere, and both where the user's own transport has all devices.
  std::vector<Launch> launches_for(const Case& c) const {
    if (machine_.backend == BackendKind::gloo) return {Launch::process};
    if (!options_.launches.empty()) return options_.launches;
    if (needs_host_ids(machine_, c)) return {Launch::process};
    if (!options_.sweep) return {Launch::thread};
    if (is_widest(c) && (c.transport == axes_.transports.front() || axes_.counts.size() == 1)) {
      return {Launch::thread, Launch::process};
    }
    const bool fewest = static_cast<int>(c.devices.size()) == axes_.counts.front();
    return {fewest ? Launch::process : Launch::thread};
  }

  // Libraries and the user's own axes vary fastest, so that they are compared close in time.
  void add_launches(Case c) {
    for (const auto& ifname : ifnames_for(c)) {
      c.ifname = ifname;
      for (const Settings& variables : axes_.variables) {
        c.variables = variables;
        for (c.library = 0; c.library < machine_.libraries.size(); ++c.library) {
          const std::vector<Launch> launches = launches_for(c);
          for (const Launch launch : launches) {
            c.launch = launch;
            add(c, /*first_launch=*/launch == launches.front());
          }
        }
      }
    }
  }

  // An interface only starts up a case that moves its data another way, so a sweep tries them all
  // on sockets alone.
  std::vector<std::optional<std::string>> ifnames_for(const Case& c) const {
    if (axes_.ifnames.empty()) return {std::nullopt};
    const bool all =
        c.transport == Transport::socket || !options_.sweep || !options_.transports.empty();
    return {axes_.ifnames.begin(), all ? axes_.ifnames.end() : axes_.ifnames.begin() + 1};
  }

  std::optional<Skip> why_impossible(const Case& c) const {
    const bool needs_gpu_path = c.transport == Transport::p2p || c.transport == Transport::shm;
    if (machine_.backend == BackendKind::gloo && needs_gpu_path) {
      return Skip{SkipKind::impossible, "CPU ranks have only sockets"};
    }
    if (auto reason = why_variables_impossible(machine_, c))
      return Skip{SkipKind::impossible, *reason};
    if (!needs_host_ids(machine_, c) || (!needs_gpu_path && c.launch == Launch::process)) {
      return std::nullopt;
    }
    return Skip{SkipKind::impossible,
                c.transport == Transport::socket
                    ? "ranks that share a GPU reach sockets only as separate processes"
                    : "before NCCL 2.30, ranks share a GPU only as processes over sockets"};
  }

  void add(Case c, bool first_launch) {
    c.skip = why_impossible(c);
    const bool own_transport = c.transport == axes_.transports.front();
    const bool fine = options_.sweep && own_transport && is_widest(c) && !c.skip;
    // Training steps and peer copies run once, unless the user asked for more.
    const bool with_the_rest = (own_transport || !options_.transports.empty()) &&
                               (is_widest(c) || !options_.counts.empty()) &&
                               (first_launch || !options_.launches.empty());
    Case copies = c;  // apart, because they give up peer access that NCCL may rely on
    for (const WorkloadTraits& workload : axes_.workloads) {
      // NCCL's refusal of an algorithm ends a case, so no other workload may share it.
      if (forces_algorithm(c)) {
        keep(c);
        c.points.clear();
      }
      if (workload.kind == WorkloadKind::collective) {
        append(c.points, message_points(options_, machine_, c, workload, fine));
      } else if (with_the_rest && workload.kind == WorkloadKind::training) {
        append(c.points, training_points(options_, machine_, c, workload));
      } else if (with_the_rest) {
        append(copies.points, message_points(options_, machine_, c, workload, fine));
      }
    }
    if (!c.skip && machine_.backend == BackendKind::nccl && c.launch == Launch::process) {
      copies.skip = Skip{SkipKind::impossible, "peer copies need all GPUs in one process"};
      copies.points.resize(std::min<std::size_t>(copies.points.size(), 1));
    }
    keep(std::move(c));
    keep(std::move(copies));
  }

  void keep(Case c) {
    if (c.points.empty()) return;
    if (c.skip)
      std::erase_if(c.points, [](const Point& p) { return p.priority != Priority::required; });
    c.case_id = static_cast<int>(cases_.size()) + 1;
    c.arena_bytes = arena_bytes(machine_, c);
    points_ += c.points.size();
    check_size(1);
    cases_.push_back(std::move(c));
  }

  void check_size(std::size_t repeats) const {
    if (points_ * repeats > kMaxPlannedPoints) {
      throw UsageError(fmt::format("the plan has over {} points. Give fewer values or repeats.",
                                   kMaxPlannedPoints));
    }
  }

  const Options& options_;
  const Machine& machine_;
  const Axes axes_;
  std::vector<Case> cases_;
  std::size_t points_ = 0;
  std::size_t rotation_ = 0;
};

}  // namespace

std::vector<Case> plan_cases(const Options& options, const Machine& machine) {
  return Cover(options, machine).cases();
}

}  // namespace ncclstress
