#include "harness/plan/traffic_point.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/crc.hpp>

#include <numeric>
#include <set>

#include "common/lists.hpp"
#include "common/spelling.hpp"
#include "common/text.hpp"
#include "harness/plan/group_sets.hpp"
#include "harness/plan/point_key.hpp"
#include "harness/system/errors.hpp"
#include "protocol/slots.hpp"

namespace ncclstress {
namespace {

constexpr double kTrafficSeconds = 0.3;
constexpr std::uint64_t kFewestSteps = 3;
constexpr std::uint64_t kRoomForProducts = kGiB;

class TrafficPlanner {
 public:
  TrafficPlanner(const TrafficFile& file, const std::optional<Mesh>& mesh, const Machine& machine,
                 int ranks, std::uint64_t room)
      : file_(file), machine_(machine), ranks_(ranks), room_(room) {
    std::vector<int> everyone(ranks);
    std::iota(everyone.begin(), everyone.end(), 0);
    known_[kAllRanks] = {kAllRanks, {everyone}};
    for (std::size_t axis = 0; mesh && axis < names_of(MeshAxis{}).size(); ++axis) {
      GroupSet set = mesh->groups(static_cast<MeshAxis>(axis));
      known_[set.name] = set;
    }
    for (const auto& [line, set] : file.groups) {
      for (const std::vector<int>& group : set.groups) require_ranks(line, group);
      known_[set.name] = set;
    }
  }

  Point point() {
    std::vector<std::optional<int>> calls;  // by line of the file
    for (const TrafficFile::Line& line : file_.lines) calls.push_back(call_of(line));
    if (traffic_.calls.empty())
      throw UsageError(file_.title + " sends nothing, because each of its groups has one rank.");
    for (const int entry : file_.order) {
      if (entry == kWait || calls[entry])
        traffic_.order.push_back(entry == kWait ? kWait : *calls[entry]);
    }
    traffic_.graph = file_.graph;
    traffic_.arena_bytes = std::min(room_, bytes_of_whole_step());
    traffic_.id = checksum();
    return {.workload = kTrafficWorkload, .traffic = traffic_, .group_sets = sets_};
  }

 private:
  void require_ranks(int line, const std::vector<int>& ranks) const {
    if (std::ranges::max(ranks) < ranks_) return;
    file_.refuse(
        line,
        fmt::format(
            "there is no rank {}, because this run has {}. Choose more devices with --devices",
            std::ranges::max(ranks), count_text(ranks_, "rank")));
  }

  const GroupSet& named_set(const TrafficFile::Line& line) const {
    if (known_.contains(line.group)) return known_.at(line.group);
    if (from_name<MeshAxis>(line.group))
      file_.refuse(
          line.number,
          fmt::format("{0} is an axis of a mesh. Add a line such as 'mesh {0}=2', or give --mesh",
                      line.group));
    std::vector<std::string> names;
    for (const auto& entry : known_) names.push_back(entry.first);
    file_.refuse(line.number,
                 fmt::format("there is no group '{:.40}'.{} The groups are {}", line.group,
                             did_you_mean(line.group, names), few_of(names, 12)));
  }

  // The groups that make the call of a line. A group of one rank has nothing to send.
  GroupSet set_of(const TrafficFile::Line& line) const {
    const GroupSet& whole = named_set(line);
    GroupSet set{whole.name};
    std::set<int> unused(line.ranks.begin(), line.ranks.end());
    for (const std::vector<int>& group : whole.groups) {
      std::vector<int> calling;
      std::vector<int> absent;
      for (const int rank : group)
        (line.ranks.empty() || unused.erase(rank) > 0 ? calling : absent).push_back(rank);
      if (!calling.empty() && !absent.empty()) {
        file_.refuse(line.number, fmt::format("rank {} would wait forever for rank {}, which is in "
                                              "the same {} group but does not make this call",
                                              calling.front(), absent.front(), set.name));
      }
      if (calling.size() > 1) set.groups.push_back(group);
    }
    if (!unused.empty())
      file_.refuse(line.number,
                   fmt::format("rank {} is not in the group {}", *unused.begin(), set.name));
    return set;
  }

  void require_possible(const TrafficFile::Line& line, const std::vector<int>& group) const {
    const Message& message = line.message;
    const auto traits = std::ranges::find(machine_.workloads, line.workload, &WorkloadTraits::name);
    const bool listed = traits != machine_.workloads.end();
    if (const int named = std::max(message.root.value_or(0), message.peer.value_or(0));
        named >= std::ssize(group)) {
      file_.refuse(
          line.number,
          fmt::format(
              "the group {} has no rank {}. Within the group, the ranks are numbered from 0 to {}",
              line.group, named, group.size() - 1));
    }
    const std::uint64_t parts = listed && traits->split ? group.size() : 1;
    if (const std::uint64_t unit = parts * size_of(message.dtype); message.bytes % unit != 0) {
      file_.refuse(
          line.number,
          fmt::format("{} bytes are not {} of {} elements. Give a multiple of {}", message.bytes,
                      parts > 1 ? fmt::format("{} equal parts", parts) : "a whole number",
                      name(message.dtype), unit));
    }
    if (message.in_place && !(listed && traits->in_place))
      file_.refuse(line.number, line.workload + " has no in-place form");
    if (slot_bytes(message) > room_) {
      throw UsageError(fmt::format(
          "{}: a call of {} does not fit, because each rank has room for two buffers of {}.",
          file_.title, bytes_text(message.bytes), bytes_text(room_)));
    }
  }

  std::optional<int> call_of(const TrafficFile::Line& line) {
    const auto [known_set, fresh_set] =
        set_indices_.try_emplace({line.group, line.ranks}, sets_.size());
    if (fresh_set) {
      GroupSet set = set_of(line);
      known_set->second = set.groups.empty() ? std::nullopt : std::optional(sets_.size());
      if (known_set->second) sets_.push_back(std::move(set));
    }
    if (!known_set->second) return std::nullopt;
    const std::size_t set = *known_set->second;
    const auto [known, fresh] =
        call_indices_.try_emplace({line.workload, line.message, set}, traffic_.calls.size());
    if (!fresh) return known->second;
    for (const std::vector<int>& group : sets_[set].groups) require_possible(line, group);
    traffic_.calls.push_back({line.workload, line.message, set, line.number});
    return known->second;
  }

  std::uint64_t bytes_of_whole_step() const {
    std::vector<std::uint64_t> by_set(sets_.size());
    for (const int call : traffic_.order) {
      if (call != kWait)
        by_set[traffic_.calls[call].group_set] += slot_bytes(traffic_.calls[call].message);
    }
    std::vector<std::uint64_t> by_rank(ranks_);
    for (std::size_t set = 0; set < sets_.size(); ++set) {
      for (const std::vector<int>& group : sets_[set].groups) {
        for (const int rank : group) by_rank[rank] += by_set[set];
      }
    }
    return std::ranges::max(by_rank);
  }

  // The names of the file and of its groups do not count, and nor do its comments and repeats.
  std::string checksum() const {
    std::string text = fmt::format("{} {}", traffic_.order, traffic_.graph);
    for (const TrafficCall& call : traffic_.calls)
      text += fmt::format("{} {}", listed(key_words(CallKey{call.workload, call.message})),
                          call.group_set);
    for (const GroupSet& set : sets_) text += fmt::format("{}", set.groups);
    boost::crc_32_type crc;
    crc.process_bytes(text.data(), text.size());
    return fmt::format("{:08x}", crc.checksum());
  }

  const TrafficFile& file_;
  const Machine& machine_;
  int ranks_;
  std::uint64_t room_;
  std::map<std::string, GroupSet> known_;
  std::vector<GroupSet> sets_;
  std::map<std::pair<std::string, std::vector<int>>, std::optional<std::size_t>> set_indices_;
  std::map<std::tuple<std::string, Message, std::size_t>, int> call_indices_;
  Traffic traffic_;
};

Point traffic_point(const Options& options, const Machine& machine, const TrafficSource& source,
                    std::uint64_t memory) {
  const auto ranks = static_cast<int>(machine.chosen.size());
  std::optional<Mesh> mesh = options.mesh;
  if (!mesh) mesh = source.file ? source.file->mesh : usual_mesh(source, ranks);
  if (mesh) mesh = mesh_over(*mesh, ranks);
  const TrafficFile file =
      source.file ? *source.file : built_in_traffic(source, mesh.value(), machine.backend);
  if (file.ranks.value_or(ranks) != ranks) {
    throw UsageError(
        fmt::format("{} is for {}, and this run has {}. Choose that many with --devices.",
                    file.title, count_text(*file.ranks, "rank"), ranks));
  }
  const std::uint64_t room =
      (memory - (options.overlap ? std::min(kRoomForProducts, memory / 2) : 0)) / 2;
  Point point = TrafficPlanner(file, mesh, machine, ranks, room).point();
  point.traffic.value().name = source.name;
  point.traffic.value().overlap = options.overlap;
  point.budget_s = options.point_time_s.value_or(machine.simulated ? 0 : kTrafficSeconds);
  point.min_ops = options.min_ops.value_or(kFewestSteps);
  return point;
}

}  // namespace

Case traffic_case(const Options& options, const Machine& machine, std::uint64_t memory) {
  if (options.mesh && options.traffic.empty() && options.subcommand)
    throw UsageError(fmt::format("`{}` uses --mesh only for a step of traffic. Add --traffic.",
                                 *options.subcommand));
  Case c{.devices = machine.chosen};
  std::map<std::string, int> same_name;
  for (const TrafficSource& source : options.traffic) {
    Point& point = c.points.emplace_back(traffic_point(options, machine, source, memory));
    if (const int number = ++same_name[source.name]; number > 1)
      point.traffic.value().name += fmt::format("#{}", number);
  }
  return c;
}

TrafficFigures traffic_outline(const Point& point) {
  const Traffic& traffic = point.traffic.value();
  TrafficFigures figures{traffic.name, traffic.id};
  for (const int entry : traffic.order) {
    if (entry == kWait) continue;
    const TrafficCall& call = traffic.calls.at(entry);
    const GroupSet& set = point.group_sets.at(call.group_set);
    auto share = std::ranges::find(figures.shares, set.name, &TrafficShare::name);
    if (share == figures.shares.end()) share = figures.shares.insert(share, {set.name});
    share->groups = std::max(share->groups, set.groups.size());
    share->ranks = std::max(share->ranks, largest_group(set));
    ++share->calls;
    share->bytes += call.message.bytes;
  }
  return figures;
}

}  // namespace ncclstress
