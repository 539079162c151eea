#include "harness/drop_in/table.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "harness/commands/result_file.hpp"
#include "harness/drop_in/flags.hpp"
#include "harness/report/summary.hpp"

namespace ncclstress {
namespace {

std::uint64_t wrong_elements(const Result& result) {
  std::uint64_t wrong = 0;
  for (const Mismatch& mismatch : result.mismatches) wrong += mismatch.wrong_elements.value_or(1);
  return wrong;
}

// Wrong data has no speed, and shows as zeros beside its count.
std::string half_row(const Result& result, bool counted) {
  return fmt::format("  {:7.2f}  {:6.2f}  {:6.2f}  {:>6}",
                     result.time_us ? result.time_us->mean : 0, result.algbw_GBps.value_or(0),
                     result.busbw_GBps.value_or(0),
                     counted ? std::to_string(wrong_elements(result)) : "N/A");
}

bool has_row(const Result& result) {
  return result.message && (result.status == Status::ok || (result.status == Status::corrupt &&
                                                            result.phase == Phase::collective));
}

class TableAudience final : public Audience {
 public:
  explicit TableAudience(const Options& options) : options_(options), file_(options) {}

  void record(const Record& record) override {
    if (options_.out) file_.write(record);
    if (const auto* run = std::get_if<Run>(&record)) print_header(*run);
    if (const auto* result = std::get_if<Result>(&record)) add(*result);
  }

  // Tools take "OK" and the average to mean that the run was whole, so only a pass says so.
  void conclude(const Run& /*run*/, const Results& results, const Findings& findings,
                const Summary& summary) override {
    std::uint64_t wrong = 0;
    for (const Result& result : results) wrong += wrong_elements(result);
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::note) continue;
      comment(
          fmt::format("{}: {}. {}", name(finding.severity), finding.evidence.at(0), finding.fix));
    }
    comment(fmt::format("Out of bounds values : {} {}", wrong,
                        summary.verdict == Verdict::pass ? "OK" : "FAILED"));
    comment(fmt::format("Avg bus bandwidth    : {:g}", halves_ == 0 ? 0 : total_busbw_ / halves_));
    out_.line("#");
  }

 private:
  void comment(const std::string& text) const { out_.line("# " + text); }

  void print_header(const Run& run) {
    comment(fmt::format("ncclstress {} on {}", run.version, setup_text(run)));
    if (run.plan.empty()) return;
    const Case& first = run.plan.front();
    const Host& host = run.hosts.at(0);
    in_place_ = std::ranges::any_of(first.points,
                                    [](const Point& point) { return point.message->in_place; });
    if (!in_place_)
      comment("This collective has no in-place form, so both halves of a row are out of place.");
    if (first.devices.size() > host.gpus.size())
      comment("These figures say nothing about an interconnect.");
    out_.line("#");
    comment("Using devices");
    for (const int rank : first.devices) {
      const int ordinal = run.devices.at(rank).ordinal;
      const Gpu gpu = host.gpus.empty() ? Gpu{.name = "CPU", .pci_bus_id = "0000:00:00"}
                                        : host.gpus.at(ordinal);
      comment(fmt::format(" Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{:.10}] {}", rank,
                          0, ::getpid(), host.name, ordinal, gpu.pci_bus_id, gpu.name));
    }
    out_.line("#");
    comment(fmt::format("{:52}{:^34}{:^34}", "", "out-of-place", "in-place"));
    constexpr const char* kColumns =
        "{:>10}  {:>12}  {:>8}  {:>6}  {:>6}  {:>7}  {:>6}  {:>6}  {:>6}  {:>7}  {:>6}  {:>6}  "
        "{:>6}";
    comment(fmt::format(kColumns, "size", "count", "type", "redop", "root", "time", "algbw",
                        "busbw", "#wrong", "time", "algbw", "busbw", "#wrong"));
    comment(fmt::format(kColumns, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "",
                        "(us)", "(GB/s)", "(GB/s)", ""));
  }

  void add(const Result& result) {
    if (result.skip_kind == SkipKind::impossible && result.reason != last_skip_) {
      last_skip_ = result.reason;
      comment("Skipped: " + result.reason.value_or(""));
    }
    if (!has_row(result)) return out_of_place_.reset();
    if (!result.message->in_place) out_of_place_ = result;
    if (out_of_place_ && result.message->in_place == in_place_) print_row(*out_of_place_, result);
  }

  void print_row(const Result& first, const Result& second) {
    const Message& m = first.message.value();
    out_.line(fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}{}{}", m.bytes, first.count,
                          nccl_tests_name(m.dtype), m.op ? name(*m.op) : "none",
                          m.root.value_or(-1), half_row(first, true), half_row(second, in_place_)));
    total_busbw_ += first.busbw_GBps.value_or(0) + second.busbw_GBps.value_or(0);
    halves_ += 2;
  }

  const Options& options_;
  ResultFile file_;
  Terminal out_{stdout};
  bool in_place_ = true;
  std::optional<Result> out_of_place_;
  std::optional<std::string> last_skip_;
  double total_busbw_ = 0;
  double halves_ = 0;
};

}  // namespace

std::unique_ptr<Audience> table_audience(const Options& options) {
  return std::make_unique<TableAudience>(options);
}

}  // namespace ncclstress
