#include "harness/commands/audience.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <system_error>

#include "harness/errors.hpp"
#include "harness/report/progress.hpp"
#include "harness/report/summary.hpp"
#include "results/writer.hpp"

namespace ncclstress {
namespace {

// "ncclstress-HOST-20250131T120000Z"
std::string default_stem(const Run& run) {
  std::string host = run.hosts.at(0).name;
  std::ranges::replace_if(
      host, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  std::string time = run.started;
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  return fmt::format("ncclstress-{}-{}", host, time);
}

ResultWriter create_file(const Options& options, const Run& run) {
  for (int attempt = 1;; ++attempt) {
    try {
      return ResultWriter(options.out.value_or(
          default_stem(run) + (attempt == 1 ? "" : fmt::format("-{}", attempt)) + ".jsonl"));
    } catch (const std::system_error& error) {
      const bool exists = error.code() == std::errc::file_exists;
      if (exists && !options.out) continue;
      if (error.code() == std::errc::no_space_on_device) throw;
      throw UsageError(fmt::format("{}. {}Name another file with --out.", error.what(),
                                   exists ? "A run never overwrites a file. " : ""));
    }
  }
}

class UsualAudience final : public Audience {
 public:
  explicit UsualAudience(const Options& options) : options_(options) {}
  ~UsualAudience() override { progress_.clear(); }

  void record(const Record& record) override {
    const auto* run = std::get_if<Run>(&record);
    try {
      if (run != nullptr) file_.emplace(create_file(options_, *run));
      file_.value().write(record);
    } catch (const std::system_error& error) {
      throw CannotTest(fmt::format(
          "{}. The records so far are whole. Free some space, or use --out on another disk.",
          error.what()));
    }
    if (options_.json) {
      progress_.clear();
      std::fputs(to_line(record).c_str(), stdout);
      std::fflush(stdout);
    }
    if (run != nullptr) announce(*run);
    if (const auto* result = std::get_if<Result>(&record)) progress_.add(*result);
  }

  void begin(const Case& c) override { progress_.begin(c); }
  void tick() override { progress_.tick(); }

  void conclude(const Run& run, const Results& results, const Findings& findings,
                const Summary& summary) override {
    progress_.clear();
    if (!options_.json) {
      const Terminal out(stdout);
      if (!options_.sweep) print_points(out, results);
      print_figures(out, run, results);
      print_training(out, results);
      print_verdict(out, findings, summary);
    }
    progress_.say("Results are in " + file_.value().path());
  }

 private:
  void announce(const Run& run) {
    if (run.backend == BackendKind::gloo && !options_.backend) {
      progress_.say("No NVIDIA GPU was found, so this runs on CPU ranks over Gloo.",
                    Colour::yellow);
    }
    progress_.say("Testing " + setup_text(run));
    progress_.start(run);
  }

  const Options& options_;
  std::optional<ResultWriter> file_;
  Progress progress_;
};

}  // namespace

std::unique_ptr<Audience> usual_audience(const Options& options) {
  return std::make_unique<UsualAudience>(options);
}

}  // namespace ncclstress
