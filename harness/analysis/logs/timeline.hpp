// The failures of one file in their order, and the work that was done between them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "harness/analysis/logs/runs.hpp"

namespace ncclstress {

class LogTimeline {
 public:
  explicit LogTimeline(std::size_t file) { now_.file = file; }

  void next_line(const std::optional<LogStamp>& stamp);
  void add_launch(LaunchOf what) { runs_.read_launch(what, failures_); }
  void add_step() { runs_.read_step(++steps_, failures_); }
  void add_progress_bar() { runs_.read_progress_bar(failures_); }
  void add_possible_start(bool typed) { runs_.read_possible_start(typed); }
  // Adds a failure at the present line.
  void add(Incident failure, const FailedProcess& process);
  // The present line cannot be from the same run as the failures above it.
  void begin_run_here() { runs_.begin_run_here(failures_); }
  // The program has turned out to catch exceptions of this type and to go on.
  void mark_as_caught(const std::string& name);
  // The job has no process group. If it has just caught a failure to make one, that failure ended
  // it.
  bool blame_failed_start();

  const LogMoment& now() const { return now_; }
  std::uint64_t steps() const { return steps_; }
  const Incidents& failures() const { return failures_; }
  // The same, given that the file ends here.
  Incidents final_failures() const;
  bool has_ended() const { return run_has_ended(failures_); }
  bool started_again_below(std::uint64_t line) const { return runs_.started_again_below(line); }
  bool guessed_runs() const { return runs_.has_guessed(failures_); }

 private:
  void make_room();

  LogMoment now_;
  std::uint64_t steps_ = 0;
  std::uint64_t stamped_line_ = 0;
  bool awaits_stamp_ = false;
  Incidents failures_;
  RunDetector runs_;
};

}  // namespace ncclstress
