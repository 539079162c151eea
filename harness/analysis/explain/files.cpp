#include "harness/analysis/explain/files.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
#include <memory>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/explain/exit_status.hpp"
#include "harness/analysis/explain/joined_findings.hpp"
#include "harness/analysis/explain/result_file.hpp"
#include "harness/analysis/explain/table_findings.hpp"
#include "harness/analysis/hangs/job_evidence.hpp"
#include "harness/analysis/hangs/ras_report.hpp"
#include "harness/analysis/logs/explainer.hpp"
#include "harness/analysis/recorded/traffic_text.hpp"
#include "harness/analysis/tables/files.hpp"
#include "harness/analysis/tables/text_reader.hpp"
#include "harness/system/archives.hpp"
#include "harness/system/errors.hpp"
#include "harness/system/input_file.hpp"

namespace ncclstress {

namespace {

// A longer line is read in pieces, which overlap so that no message is cut in two.
constexpr std::size_t kPiece = 64 * kKiB;
constexpr std::size_t kOverlap = kKiB;

constexpr std::size_t kMostPerfTests = 100'000;

// A tool that sorts keys puts "backend" first.
bool is_result_file(std::string_view start) {
  static const RE2 kRunRecord(R"(^(?:\xEF\xBB\xBF)?\s*\{(?:"backend":|[^\n]*"kind": ?"run"))",
                              RE2::Latin1);
  return RE2::PartialMatch({start.data(), start.size()}, kRunRecord);
}

// What a file is, if it is of a kind that would be mistaken for a log.
std::optional<std::string> unreadable_kind(std::string_view start) {
  if (start.starts_with(R"({"kind":"finding")"))
    return "holds only the findings of `explain` or `watch`. Give the files that they came from";
  static const RE2 kOtherArchive(R"(^(?:PK\x03\x04|BZh\d1AY))", RE2::Latin1);
  if (RE2::PartialMatch({start.data(), start.size()}, kOtherArchive))
    return "is a zip or bzip2 file. Unpack it first";
  return std::nullopt;
}

// A folder or an archive may also hold the job's code and its checkpoints.
bool is_unrelated(const std::string& path, std::string_view start) {
  static const RE2 kCodeOrText(
      R"((?i)\.(?:py|ipynb|sh|sbatch|c|cc|cpp|cu|h|hpp|md|rst|html|ya?ml|toml|tsv|traffic)$)",
      RE2::Latin1);
  const bool is_utf16 = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
  return start.empty() || RE2::PartialMatch(path, kCodeOrText) ||
         (!is_utf16 && start.substr(0, 256).find('\0') != std::string_view::npos);
}

struct Input {
  std::string path;
  bool in_folder = false;
  std::pair<std::size_t, std::uintmax_t> content;  // a hash of its start, and its size
  std::unique_ptr<InputFile> stream;               // a pipe cannot be opened twice
};

Input open_input(const std::string& path, bool in_folder) {
  std::error_code unknown;
  auto file = std::make_unique<InputFile>(path);
  const std::string_view start = file->peek();
  const std::uintmax_t size = start.size() < kPiece ? 0 : std::filesystem::file_size(path, unknown);
  Input input{path, in_folder, {std::hash<std::string_view>()(start), size}};
  if (path == "-" || !std::filesystem::is_regular_file(path, unknown))
    input.stream = std::move(file);
  return input;
}

// The inputs in an order that depends only on what they hold.
std::vector<Input> sorted_inputs(const std::vector<std::string>& paths) {
  std::vector<Input> inputs;
  for (const std::string& path : paths) {
    std::error_code unknown;
    const bool is_folder = std::filesystem::is_directory(path, unknown);
    for (const std::string& file : is_folder ? files_below(path) : std::vector{path})
      inputs.push_back(open_input(file, is_folder));
  }
  std::ranges::sort(inputs, {}, &Input::content);
  return inputs;
}

// `read` also learns whether the file was in a folder or an archive.
void for_each_file(const std::vector<std::string>& paths, std::vector<std::string>& warnings,
                   const std::function<void(InputFile&, bool among_others)>& read) {
  for (Input& input : sorted_inputs(paths)) {
    const std::unique_ptr<InputFile> file =
        input.stream ? std::move(input.stream) : std::make_unique<InputFile>(input.path);
    unpack(*file, warnings,
           [&](InputFile& each, bool in_archive) { read(each, input.in_folder || in_archive); });
  }
}

// Returns the number of steps that follow the last row of a table.
std::uint64_t read_log(InputFile& file, Explainer& explainer, PerfTextReader& tables) {
  std::uint64_t steps_until_table = 0;
  LineReader reader(kPiece);
  std::string overlap;
  for (bool more = true; more;) {
    const std::string_view block = file.read();
    more = !block.empty();
    reader.add(block);
    while (auto line = reader.next_line()) {
      const bool continues = line->size() == kPiece;
      const bool is_row = tables.read(*line);
      explainer.read(line->insert(0, overlap));
      if (is_row) steps_until_table = explainer.steps();
      overlap = continues ? line->substr(line->size() - kOverlap) : "";
    }
  }
  tables.finish();
  return explainer.steps() - steps_until_table;
}

class InputReader {
 public:
  explicit InputReader(const TableOptions& options)
      : options_(options), reference_(read_reference(options.expected_files)) {}

  void read(InputFile& file, bool among_others) {
    const std::string_view start = file.peek();
    if (is_result_file(start)) return append(found_.runs, recorded_findings(file, warnings));
    if (hangs::is_trace(start)) return read_trace(file, among_others);
    if (is_perf_json(start)) return read_json_table(file);
    if (const auto kind = unreadable_kind(start)) {
      if (!among_others)
        warnings.push_back(fmt::format("{} was left out, because it {}.", file.path(), *kind));
      return;
    }
    if (among_others && is_unrelated(file.path(), start)) return;
    read_as_log(file);
  }

  Findings findings() {
    found_.traces = traces_.findings();
    append(warnings, traces_.warnings);
    if (logs_) found_.logs = logs_->findings();
    if (!tests.empty()) {
      around_.errors = logs_ && logs_->has_unexplained_errors();
      found_.logs = with_table_findings(std::move(found_.logs), tests, around_);
    }
    if (const std::optional<int> status = traces_.failed_status()) {
      found_.logs = with_failed_status(std::move(found_.logs), *status,
                                       logs_ && logs_->has_unexplained_errors());
    }
    append(warnings, unused_table_options(options_, tests));
    return joined_findings(std::move(found_));
  }

  std::vector<std::string> warnings;
  std::vector<TableVerdict> tests;

 private:
  void read_as_log(InputFile& file) {
    if (!logs_) logs_.emplace();
    logs_->next_file();
    const std::size_t earlier_tests = tests.size();
    PerfTextReader tables([&](PerfTable&& table) { add_table(table, file.path()); });
    around_.job_steps += read_log(file, *logs_, tables);
    around_.other_logs = around_.other_logs || tests.size() == earlier_tests;
  }

  void read_json_table(InputFile& file) {
    try {
      for (const PerfTable& table : read_perf_tables(file)) add_table(table, file.path());
    } catch (const std::invalid_argument& error) {
      throw UsageError(
          fmt::format("{} cannot be read as output of nccl-tests: {}.", file.path(), error.what()));
    }
  }

  void add_table(const PerfTable& table, const std::string& path) {
    if (tests.size() == kMostPerfTests) {
      throw UsageError(
          fmt::format("the files hold more than {} tables of nccl-tests. Explain them in parts.",
                      kMostPerfTests));
    }
    tests.push_back(judge_table(table, path, options_, reference_));
  }

  // A large pickle in a folder is more likely a checkpoint than a dump, so it stops nothing.
  void read_trace(InputFile& file, bool among_others) {
    try {
      const auto [trace, log] = hangs::split_at_ras_json(whole_trace(file));
      traces_.add(file.path(), trace);
      if (log.empty()) return;
      if (!logs_) logs_.emplace();
      logs_->next_file();
      for (const std::string& line : split_text(log, '\n')) logs_->read(line);
    } catch (const std::length_error& limit) {
      if (!among_others)
        throw UsageError(
            fmt::format("{} is refused, because it is {}.", file.path(), limit.what()));
      traces_.warnings.push_back(
          fmt::format("{} was left out, because it is {}.", file.path(), limit.what()));
    }
  }

  std::string_view whole_trace(InputFile& file) {
    bytes_.clear();
    for (std::string_view block; !(block = file.read()).empty();) {
      if (bytes_.size() + block.size() > hangs::kLargestTraceBytes)
        throw std::length_error("larger than " + bytes_text(hangs::kLargestTraceBytes));
      bytes_ += block;
    }
    return bytes_;
  }

  const TableOptions& options_;
  SpeedReference reference_;
  AroundTables around_;
  FindingsByInput found_;
  hangs::JobEvidence traces_;
  std::optional<Explainer> logs_;
  std::string bytes_;
};

}  // namespace

Explanation explain_files(const std::vector<std::string>& paths, const TableOptions& options) {
  InputReader reader(options);
  for_each_file(paths, reader.warnings,
                [&](InputFile& file, bool among_others) { reader.read(file, among_others); });
  Explanation explanation{reader.findings(), std::move(reader.warnings), std::move(reader.tests)};
  if (explanation.findings.empty()) {
    throw UsageError(
        explanation.warnings.empty()
            ? fmt::format("there is no log, dump or result file in {}.", few_of(paths, 3))
            : "nothing could be read: " + few_of(explanation.warnings, 3, " "));
  }
  return explanation;
}

std::string recorded_traffic(const std::vector<std::string>& paths) {
  std::vector<hangs::ProcessRing> rings;
  std::vector<std::string> warnings;
  for_each_file(paths, warnings, [&rings](InputFile& file, bool /*among_others*/) {
    if (!hangs::is_ring(file.peek())) return;
    try {
      rings.push_back(hangs::parse_ring(file.read_all(hangs::kLargestTraceBytes).value_or("")));
    } catch (const hangs::DamagedTrace& damage) {
      throw recorded::NoTraffic(
          fmt::format("{} cannot be used, as {}", file.path(), damage.what()));
    }
  });
  if (rings.empty())
    throw recorded::NoTraffic("none of the files is a record of calls from `ncclstress watch`");
  return recorded::traffic_text(hangs::trace_of_rings(std::move(rings)));
}

}  // namespace ncclstress
