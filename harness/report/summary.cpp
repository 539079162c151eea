#include "harness/report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "common/lists.hpp"
#include "common/text.hpp"

namespace ncclstress {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string microseconds_text(std::optional<double> us) {
  return us ? duration_text(*us / 1e6) : "-";
}

bool is_collective(const Result& result) { return result.message && !result.message->peer; }

// What the cases of one transport and device count came to.
class Cell {
 public:
  void add(const Result& result) {
    if (result.failed() && !failure_) failure_ = result.status;
    not_run_ = not_run_ || result.skip_kind == SkipKind::not_run;
    ok_ = ok_ || result.status == Status::ok;
    if (is_collective(result) && result.busbw_GBps)
      peak_ = std::max(peak_.value_or(0), *result.busbw_GBps);
    append(paths_, without(result.transport_used, paths_));
    asked_ = result.transport;
  }

  std::string text() const {
    if (failure_) return fmt::format("FAIL: {}", name(*failure_));
    if (!ok_) return not_run_ ? "not run" : "n/a";
    const std::string paths = fmt::format("{}", fmt::join(sorted_set(paths_), "+"));
    if (asked_ != Transport::inherited && !paths_.empty() && !contains(paths_, name(asked_))) {
      return fmt::format("not reached ({})", paths);
    }
    return trimmed(fmt::format("{} {} {}", not_run_ ? "partial" : "ok",
                               peak_ ? number_text(*peak_) : "", paths));
  }

 private:
  std::optional<Status> failure_;
  bool ok_ = false;
  bool not_run_ = false;
  std::optional<double> peak_;
  std::vector<std::string> paths_;
  Transport asked_ = Transport::inherited;
};

void print_matrix(const Terminal& out, const Run& run, const Results& results) {
  std::set<std::optional<std::string>> ifnames;
  for (const Result& result : results) {
    if (result.ifname) ifnames.insert(result.ifname);
  }
  std::vector<std::string> labels;
  std::set<int> counts;
  std::map<std::pair<std::string, int>, Cell> cells;
  for (const Result& result : results) {
    if (result.phase == Phase::inventory) continue;
    std::string label(name(result.transport));
    if (ifnames.size() > 1 && result.ifname) label += " on " + *result.ifname;
    if (run.libraries.size() > 1) label += ", " + result.library;
    for (const auto& [variable, value] : result.variables)
      label += fmt::format(" {}={}", variable, value);
    add_once(labels, label);
    counts.insert(result.ranks);
    cells[{label, result.ranks}].add(result);
  }
  if (labels.empty()) return;
  Rows rows{{"transport"}};
  for (const int count : counts) rows[0].push_back(count_text(count, "device"));
  for (const std::string& label : labels) {
    auto& row = rows.emplace_back(1, label);
    for (const int count : counts) {
      const auto cell = cells.find({label, count});
      row.push_back(cell == cells.end() ? "-" : cell->second.text());
    }
  }
  out.line();
  out.line("Status, peak bus bandwidth in GB/s, and path used", Colour::bold);
  out.table(rows);
}

// The measured collectives on the most devices.
std::vector<const Result*> widest(const Results& results) {
  std::vector<const Result*> chosen;
  for (const Result& result : results) {
    if (!is_collective(result) || !result.time_us) continue;
    if (!chosen.empty() && result.ranks > chosen[0]->ranks) chosen.clear();
    if (chosen.empty() || result.ranks == chosen[0]->ranks) chosen.push_back(&result);
  }
  return chosen;
}

void print_peaks(const Terminal& out, const std::vector<const Result*>& measured) {
  Rows rows{{"workload", "peak bus bandwidth", "least latency"}};
  std::vector<std::string> workloads;
  for (const Result* result : measured) add_once(workloads, result->workload);
  for (const std::string& workload : workloads) {
    std::vector<const Result*> own = measured;
    std::erase_if(own, [&](const Result* r) { return r->workload != workload; });
    const Result* peak = std::ranges::max(own, {}, [](const Result* r) { return r->busbw_GBps; });
    const Result* quick = std::ranges::min(own, {}, [](const Result* r) {
      return std::pair(r->message->bytes, r->time_us->typical());
    });
    std::string latency = fmt::format("{} at {}", microseconds_text(quick->time_us->typical()),
                                      bytes_text(quick->message->bytes));
    const auto single = std::ranges::find_if(
        own, [](const Result* r) { return r->message->window == 1 && r->time_us->p99; });
    if (single != own.end()) {
      latency += fmt::format(" (singly p50 {}, p99 {})", microseconds_text((*single)->time_us->p50),
                             microseconds_text((*single)->time_us->p99));
    }
    rows.push_back({workload,
                    fmt::format("{} GB/s at {}", number_text(peak->busbw_GBps.value()),
                                bytes_text(peak->message->bytes)),
                    latency});
  }
  out.table(rows);
}

void print_startup(const Terminal& out, const std::vector<const Result*>& measured) {
  Rows rows{
      {"first collective", "total", "process", "library", "context", "rendezvous", "init", "run"}};
  for (const Launch launch : {Launch::thread, Launch::process}) {
    const auto found = std::ranges::find(measured, launch, &Result::launch);
    if (found == measured.end() || !(*found)->first_collective_ms) continue;
    auto& row = rows.emplace_back(1, fmt::format("{} launch", name(launch)));
    row.push_back(duration_text(*(*found)->first_collective_ms / 1e3));
    for (const std::string_view step : names_of(StartupStep{})) {
      row.push_back(
          duration_text((*found)->first_collective_phases_ms.at(std::string(step)) / 1e3));
    }
  }
  out.table(rows);
}

std::string ranks_text(const Run& run) {
  std::size_t ranks = 0;
  std::set<int> ordinals;
  for (const DeviceEntry& device : run.devices) {
    ranks += device.chosen ? 1 : 0;
    if (device.chosen) ordinals.insert(device.ordinal);
  }
  if (ranks == 0) return "no devices";
  if (run.backend == BackendKind::gloo) return count_text(ranks, "CPU rank");
  std::map<std::string, int> models;
  for (const int ordinal : ordinals) ++models[run.hosts.at(0).gpus.at(ordinal).name];
  std::vector<std::string> parts;
  parts.reserve(models.size());
  for (const auto& [model, count] : models) parts.push_back(fmt::format("{} x {}", count, model));
  return fmt::format("{}{}, driver {}",
                     ranks > ordinals.size() ? fmt::format("{} ranks sharing ", ranks) : "",
                     fmt::join(parts, " and "), run.hosts.at(0).driver.value_or("unknown"));
}

}  // namespace

std::string setup_text(const Run& run) {
  std::string text = ranks_text(run);
  for (const Library& library : run.libraries) {
    text += "; " + library.label();
    if (run.backend == BackendKind::nccl)
      text += fmt::format(" ({}, {})", library.path, library.source);
  }
  return text;
}

void print_points(const Terminal& out, const Results& results) {
  Rows rows;
  const Result* previous = nullptr;
  for (const Result& result : results) {
    if (!is_collective(result) || result.status == Status::skipped) continue;
    if (previous == nullptr || previous->case_id != result.case_id ||
        previous->repeat != result.repeat) {
      out.table(rows);
      out.line();
      out.line(fmt::format("Case {}: {}", result.case_id, case_text(result)), Colour::bold);
      rows = {{"point", "mean", "p50", "p99", "algbw GB/s", "busbw GB/s", "verified"}};
    }
    previous = &result;
    if (!result.time_us) {
      rows.push_back({point_text(result), std::string(name(result.status))});
      continue;
    }
    rows.push_back({point_text(result), microseconds_text(result.time_us->mean),
                    microseconds_text(result.time_us->p50), microseconds_text(result.time_us->p99),
                    number_text(result.algbw_GBps.value()), number_text(result.busbw_GBps.value()),
                    std::to_string(result.ops_verified)});
  }
  out.table(rows);
}

void print_figures(const Terminal& out, const Run& run, const Results& results) {
  out.line();
  out.paragraph(setup_text(run), 2, Colour::bold);
  const auto any = [&](Placement placement) {
    return std::ranges::find(results, placement, &Result::placement) != results.end();
  };
  if (any(Placement::cpu) || any(Placement::shared_gpu)) {
    out.line(fmt::format("{}: these figures say nothing about an interconnect.",
                         any(Placement::cpu) ? "CPU ranks" : "Ranks share a GPU"),
             Colour::yellow);
  }
  if (!run.inject.empty()) {
    out.line(fmt::format("Self-test with --inject {}", fmt::join(run.inject, " --inject ")),
             Colour::yellow);
  }
  print_matrix(out, run, results);
  const std::vector<const Result*> measured = widest(results);
  if (measured.empty()) return;
  out.line();
  out.line("On " + count_text(measured[0]->ranks, "device"), Colour::bold);
  print_peaks(out, measured);
  print_startup(out, measured);
}

}  // namespace ncclstress
