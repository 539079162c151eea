#include "harness/report/live/table_reporter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/text.hpp"
#include "harness/causes/catalogue.hpp"
#include "harness/report/live/debug_output.hpp"
#include "harness/report/live/perf_json.hpp"
#include "harness/report/screen/summary.hpp"

namespace ncclstress {
namespace {

class TableReporter final : public Reporter {
 public:
  explicit TableReporter(const Options& options)
      : options_(options), perf_(options.perf.value()), table_(perf_) {}

  void record(const Record& record) override {
    if (const auto* run = std::get_if<Run>(&record)) print_header(*run);
    if (const auto* result = std::get_if<Result>(&record)) add(*result);
  }

  void library_log(const std::string& line) override {
    if (debug_output_) debug_output_->add(line);
  }

  void conclude(const Run& /*run*/, const Results& results, const Findings& findings,
                const Summary& summary) override {
    std::uint64_t wrong = 0;
    for (const Result& result : results) wrong += wrong_elements(result);
    std::vector<std::string> errors;
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::note) continue;
      comment(
          fmt::format("{}: {}. {}", name(finding.severity), finding.evidence.at(0), finding.fix));
      // The line of the mean bandwidth has its own verdict.
      if (finding.severity != Severity::warning && cause_of(finding) != Cause::low_bandwidth)
        errors.push_back(finding.evidence.at(0));
    }
    const bool passed =
        summary.verdict == Verdict::pass || (summary.verdict == Verdict::fail && errors.empty());
    print(table_.foot(wrong, passed));
    if (perf_.reports_memory) print_memory();
    comment("Collective test concluded: " + perf_.program);
    if (json_) json_->finish(table_, wrong, passed, errors);
  }

 private:
  void comment(const std::string& text) const { out_.line("# " + text); }
  void print(const std::vector<std::string>& lines) const {
    for (const std::string& line : lines) out_.line(line);
  }

  void print_header(const Run& run) {
    debug_output_.emplace(run);
    comment(table_banner(run, setup_text(run)));
    if (run.plan.empty()) return;
    const Case& first = run.plan.front();
    comment("Collective test starting: " + perf_.program);
    comment(fmt::format(
        "nThread {} nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg "
        "iters: {} validation: {} graph: {} unalign: {}",
        perf_.threads, perf_.gpus_per_thread, perf_.first_size, perf_.last_size, perf_.step,
        perf_.step_is_factor ? "factor" : "bytes", options_.warm_up_ops, perf_.iterations,
        options_.groups.at(0), perf_.checks, perf_.graph_launches, options_.misalignments.at(0)));
    if (perf_.json_file)
      comment("Writing JSON output to " + json_.emplace(options_, run, first.devices).path());
    print_notes(run, first);
    print(table_.head(run, first.devices, ::getpid()));
  }

  void print_notes(const Run& run, const Case& c) {
    for (const std::string& note : perf_.notes) comment(note);
    std::uint64_t largest = 0;
    for (const Point& point : c.points) {
      in_place_ = in_place_ || point.message.value().in_place;
      largest = std::max(largest, point.message.value().bytes);
    }
    if (!in_place_)
      comment("This collective has no in-place form, so both halves of a row are out of place.");
    // A size is also rounded down a little, to equal parts for the ranks.
    constexpr std::uint64_t kPartAlignment = 16;
    if (largest + kPartAlignment * c.devices.size() <= options_.sizes.back())
      comment(fmt::format("Reducing maxBytes to {} due to memory limitation", largest));
    if (perf_.split && c.points.front().group_sets.empty())
      comment("The split has no effect, because it puts all tasks in one group.");
    const auto& sets = c.points.front().group_sets;
    if (perf_.split && !sets.empty() && sets.front().groups.size() == c.devices.size())
      comment("Nothing is communicated, because the split gives each group only one rank.");
    if (perf_.cycles == 0)
      comment(fmt::format("With -N 0, this runs until it is interrupted, or for {} measurements.",
                          c.points.size()));
    if (perf_.default_stream && run.backend == BackendKind::gloo)
      comment("-y has no effect, because CPU ranks have no streams.");
    if (options_.variables.contains("NCCL_CTA_POLICY") && run.backend == BackendKind::nccl &&
        run.libraries.at(0).version_code < 22700)
      comment("-x has no effect before NCCL 2.27.");
  }

  void print_memory() const {
    if (!memory_) return comment("-M has no effect, because no GPU ran a collective.");
    comment(fmt::format(
        "GPU memory usage     : Initialization {} | User-Allocated {} | Collective {} | Total  {}",
        bytes_text(memory_->communicator_bytes), bytes_text(memory_->buffer_bytes),
        bytes_text(memory_->collective_bytes),
        bytes_text(memory_->communicator_bytes + memory_->buffer_bytes +
                   memory_->collective_bytes)));
  }

  void add(const Result& result) {
    if (result.skip_kind == SkipKind::impossible && result.reason != last_skip_) {
      last_skip_ = result.reason;
      comment("Skipped: " + result.reason.value_or(""));
    }
    if (result.memory) memory_ = result.memory;
    const std::optional<HalfRow> half = half_row(result, perf_);
    if (!half) return out_of_place_.reset();
    if (!result.message->in_place) out_of_place_ = half;
    if (!out_of_place_ || result.message->in_place != in_place_) return;
    const HalfRow second = in_place_ ? *half : half->repeated();
    out_.line(table_.row(*result.message, result.count, *out_of_place_, second));
    if (json_) json_->add_row(result, *out_of_place_, second);
  }

  const Options& options_;
  const PerfOptions& perf_;
  Terminal out_{standard_output()};
  bool in_place_ = false;
  std::optional<HalfRow> out_of_place_;
  std::optional<std::string> last_skip_;
  std::optional<RankMemory> memory_;
  TableLines table_;
  std::optional<PerfJson> json_;
  std::optional<DebugOutput> debug_output_;
};

}  // namespace

std::unique_ptr<Reporter> table_reporter(const Options& options) {
  return std::make_unique<TableReporter>(options);
}

}  // namespace ncclstress
