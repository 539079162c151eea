#include "harness/report/digest/group_tables.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/text.hpp"
#include "harness/analysis/describe.hpp"
#include "harness/report/digest/words.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kMostGroupRows = 16;

void keep_first_rows(GroupTable& table, const char* which) {
  if (table.rows.size() <= 1 + kMostGroupRows) return;
  table.notes.push_back(fmt::format("These are the {} {} of {}. The result file has them all.",
                                    kMostGroupRows, which, table.rows.size() - 1));
  table.rows.resize(1 + kMostGroupRows);
}

GroupTable axis_table(const Result& result) {
  GroupTable table{
      fmt::format("{}, mesh {}", point_text(result), result.message.value().mesh.value_or("")),
      {{"devices of the group", "time", "busbw GB/s"}}};
  std::vector<GroupFigures> groups = result.groups;
  if (groups.size() > kMostGroupRows)
    std::ranges::stable_sort(groups, {}, &GroupFigures::busbw_GBps);
  for (const GroupFigures& group : groups)
    table.rows.push_back({ranges_text(group.devices), microseconds_text(group.time_us),
                          number_text(group.busbw_GBps)});
  keep_first_rows(table, "slowest groups");
  return table;
}

GroupTable step_table(const StepRepeats& step) {
  const TrafficFigures& figures = step.first.traffic.value();
  GroupTable table{fmt::format("{}: {} for each step", point_text(step.first),
                               microseconds_text(median(step.time_us))),
                   {{"name", "groups", "ranks in each", "calls", "total size", "time alone"}}};
  for (const TrafficShare& share : figures.shares) {
    table.rows.push_back({share.name, std::to_string(share.groups), std::to_string(share.ranks),
                          std::to_string(share.calls), bytes_text(share.bytes),
                          share.alone_us ? microseconds_text(*share.alone_us) : "-"});
  }
  keep_first_rows(table, "first");
  if (figures.segments > 1) {
    table.notes.push_back(
        fmt::format("The step was too large for the memory or too long for the timeout, so it ran "
                    "in {} parts. Its time is their sum.",
                    figures.segments));
  }
  return table;
}

GroupTable overlap_table(const Result& result, const Overlap& overlap) {
  const auto row = [](const char* what, double alone_us, double together_us) {
    return std::vector<std::string>{
        what, microseconds_text(alone_us), microseconds_text(together_us),
        fmt::format("{:+}%", std::lround(100 * (together_us / alone_us - 1)))};
  };
  return {fmt::format("{0} beside {1} of {2} x {2} matrices", point_text(result),
                      count_text(overlap.products, "product"), overlap.matrix),
          {{"work", "alone", "together", "change"},
           row("communication", overlap.communication_alone_us, overlap.communication_us),
           row("products", overlap.compute_alone_us, overlap.compute_us)},
          {fmt::format("Together they take {} longer than the products alone, so {:.0f}% of the "
                       "communication stays exposed.",
                       microseconds_text(overlap.exposed_us),
                       100 * overlap.exposed_us / overlap.communication_alone_us)}};
}

}  // namespace

std::vector<GroupTable> group_tables(const Digest& digest) {
  Groups groups = digest.groups();
  std::erase_if(
      groups, [](const Group* group) { return group->on_axes.empty() && group->traffic.empty(); });
  const Labels labels = label_groups(digest, groups);
  std::vector<GroupTable> tables;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const std::size_t first = tables.size();
    for (const auto& [call, result] : groups[i]->on_axes) tables.push_back(axis_table(result));
    for (const auto& [key, step] : groups[i]->traffic) {
      tables.push_back(step_table(step));
      if (const auto& overlap = step.first.traffic.value().overlap)
        tables.push_back(overlap_table(step.first, *overlap));
    }
    for (std::size_t table = first; groups.size() > 1 && table < tables.size(); ++table)
      tables[table].title += fmt::format(" ({})", labels.own[i]);
  }
  return tables;
}

}  // namespace ncclstress
