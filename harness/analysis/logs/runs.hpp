// Tells apart the runs of a job that were written to one file.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/analysis/logs/incident.hpp"

namespace ncclstress {

enum class LaunchOf {
  host,     // shown by a banner that a launcher prints on each host
  job,      // shown by a banner that is printed once
  program,  // shown by one of the first lines of the log, or by the command that starts it
  command,  // shown by the prompt of a shell with any other command
};

// What the lines of a failure show about its process.
struct FailedProcess {
  bool has_peers = false;
  bool ends_script = false;
  bool was_importing = false;
};

// Whether a failure has ended the present run.
bool run_has_ended(const Incidents& failures);

// Each function takes the failures above the present line. If it finds that a new run has begun, it
// sets their `next_run_line`.
class RunDetector {
 public:
  void read_line(const LogMoment& now, Incidents& failures);
  void read_launch(LaunchOf what, const Incidents& failures);
  // `steps` counts those of the whole file.
  void read_step(std::uint64_t steps, Incidents& failures);
  void read_progress_bar(Incidents& failures);
  // The present line is a typed command that starts a job, or it repeats one of the first lines.
  void read_possible_start(bool typed);
  void read_failure(const Incident& failure, const FailedProcess& process, Incidents& failures);
  void read_end_of_file(Incidents& failures);
  // The present line cannot be from the same run as the failures above it.
  void begin_run_here(Incidents& failures) { guess_run_from(now_.line, failures); }

  // Whether runs were told apart without a banner and times that prove it.
  bool has_guessed(const Incidents& failures) const {
    return guessed_ || is_starting_again(failures);
  }

  // Whether the program began again, with or without a failure before it.
  bool started_again_below(std::uint64_t line) const;

 private:
  struct Launch {
    std::uint64_t line;
    std::optional<double> latest_stamp;  // above that line
    LaunchOf what;
    bool follows_end;     // The lines above show that a run has ended.
    bool follows_cancel;  // They show that the whole job has ended, on all its hosts.
  };

  bool has_failed_since_launch(const Incidents& failures) const;
  bool is_starting_again(const Incidents& failures) const;
  double seconds_since_launch() const;
  bool confirms_launch(const Incident& failure) const;
  bool is_of_later_script(const Incident& failure, const FailedProcess& process,
                          const Incidents& failures) const;
  bool is_long_after(const Incident& end) const;
  void accept_launch(Incidents& failures);
  void guess_run_from(std::uint64_t line, Incidents& failures);

  LogMoment now_;
  std::optional<double> latest_stamp_;  // above the present line
  std::optional<Launch> launch_;
  std::uint64_t last_start_ = 0;  // a line
  int bars_since_script_ended_ = 0;
  bool several_processes_ = false;
  bool script_has_ended_ = false;
  bool guessed_ = false;
};

}  // namespace ncclstress
