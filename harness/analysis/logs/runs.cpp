#include "harness/analysis/logs/runs.hpp"

#include <algorithm>

#include "harness/analysis/logs/precedence.hpp"

namespace ncclstress {
namespace {

bool ends_present_run(const Incident& failure) {
  return !failure.in_earlier_run() && failure.fatality == Fatality::fatal;
}

// The lowest of the failures that ended the present run, or null.
const Incident* last_end(const Incidents& failures) {
  const Incident* end = nullptr;
  for (const Incident& failure : failures) {
    if (ends_present_run(failure) && (end == nullptr || failure.last_line > end->last_line))
      end = &failure;
  }
  return end;
}

// A rank that starts late prints about this many lines before its launcher ends it.
constexpr std::uint64_t kLinesOfLateRank = 3;

bool is_banner(LaunchOf what) { return what == LaunchOf::host || what == LaunchOf::job; }

void end_run_before(std::uint64_t line, Incidents& failures) {
  for (Incident& failure : failures) {
    if (failure.when.line < line && !failure.in_earlier_run()) failure.next_run_line = line;
  }
}

}  // namespace

bool run_has_ended(const Incidents& failures) { return last_end(failures) != nullptr; }

void RunDetector::read_line(const LogMoment& now, Incidents& failures) {
  // Every rank prints its first lines soon after the job begins.
  constexpr double kSecondsOfStarting = 15 * 60;
  if (seconds_since_launch() > kSecondsOfStarting && is_starting_again(failures))
    accept_launch(failures);
  if (now_.earliest && (!latest_stamp_ || seconds_between(*latest_stamp_, *now_.earliest) > 0))
    latest_stamp_ = now_.earliest;
  now_ = now;
}

void RunDetector::read_launch(LaunchOf what, const Incidents& failures) {
  const bool follows_cancel = std::ranges::any_of(failures, [](const Incident& f) {
    return ends_present_run(f) && f.kind == LineKind::cancelled;
  });
  // Each rank of the new run may print the first line.
  const bool is_known = launch_ && launch_->what != LaunchOf::command &&
                        launch_->follows_cancel == follows_cancel &&
                        !has_failed_since_launch(failures);
  if (failures.empty() || (is_banner(what) ? !latest_stamp_ : is_known)) return;
  // One host may start while the workers of another are still dying.
  const bool follows_end = std::ranges::any_of(failures, [&](const Incident& f) {
    return ends_present_run(f) && (what != LaunchOf::host || f.kind == LineKind::exit);
  });
  launch_ = Launch{now_.line, latest_stamp_, what, follows_end, follows_cancel};
}

void RunDetector::read_step(std::uint64_t steps, Incidents& failures) {
  accept_launch(failures);
  const Incident* end = last_end(failures);
  if (end == nullptr) return;
  const bool clock_went_back = now_.earliest && end->when.earliest &&
                               seconds_between(*end->when.earliest, *now_.earliest) < 0;
  // More steps than a buffer holds cannot be those of the run that has ended.
  if (is_long_after(*end) || (steps - end->steps > kBufferedSteps && !clock_went_back))
    guess_run_from(end->last_line + 1, failures);
}

// Progress bars go to the standard error, as tracebacks do, so none is printed late.
void RunDetector::read_progress_bar(Incidents& failures) {
  constexpr int kBarsOfLastStep = 16;
  const Incident* end = last_end(failures);
  if (end == nullptr || !script_has_ended_ || several_processes_) return;
  if (++bars_since_script_ended_ > kBarsOfLastStep) guess_run_from(end->last_line + 1, failures);
}

// A first line may also be printed late from a buffer, or again while the job saves its model.
void RunDetector::read_possible_start(bool typed) {
  constexpr double kSecondsBetweenRuns = 60;
  const bool after_pause = now_.latest && now_.earliest && latest_stamp_ &&
                           seconds_between(*latest_stamp_, *now_.earliest) > kSecondsBetweenRuns;
  if (typed || after_pause) last_start_ = now_.line;
}

bool RunDetector::started_again_below(std::uint64_t line) const {
  return last_start_ > line && now_.line - last_start_ >= kLinesOfLateRank;
}

void RunDetector::read_failure(const Incident& failure, const FailedProcess& process,
                               Incidents& failures) {
  several_processes_ = several_processes_ || process.has_peers || failure.kind == LineKind::exit;
  if (is_of_later_script(failure, process, failures)) begin_run_here(failures);
  if (process.ends_script) bars_since_script_ended_ = 0;
  script_has_ended_ = script_has_ended_ || process.ends_script || failure.name == kWrongCommandLine;
  if (failure.fatality == Fatality::mentioned) return;
  if (confirms_launch(failure)) accept_launch(failures);
  const Incident* end = last_end(failures);
  if (end == nullptr || !happens_by_itself(failure)) return;
  // A program that refuses its command line does nothing else.
  const bool other_program = end->name == kWrongCommandLine && failure.name != end->name;
  if (other_program || is_long_after(*end)) guess_run_from(end->last_line + 1, failures);
}

void RunDetector::read_end_of_file(Incidents& failures) {
  if (is_starting_again(failures)) accept_launch(failures);
}

// Without a launcher and ranks, a script that has ended leaves no process that could fail later.
// An interrupt could still be that of a peer which hung, unless it came while the script started.
bool RunDetector::is_of_later_script(const Incident& failure, const FailedProcess& process,
                                     const Incidents& failures) const {
  if (!script_has_ended_ || several_processes_ || !process.ends_script) return false;
  if (failure.kind == LineKind::interrupt) return process.was_importing;
  // The next script of the same job misses the file that a failed one should have written.
  const bool misses_output =
      failure.name == "FileNotFoundError" && std::ranges::any_of(failures, [](const Incident& f) {
        return !f.in_earlier_run() && happens_by_itself(f) && !is_own_error(f);
      });
  return happens_by_itself(failure) && !misses_output;
}

bool RunDetector::has_failed_since_launch(const Incidents& failures) const {
  return std::ranges::any_of(
      failures, [this](const Incident& f) { return launch_ && f.last_line >= launch_->line; });
}

// A run that is still starting has shown neither work nor a failure. A rank of the same run that
// started late would print no banner, and its launcher would soon end it.
bool RunDetector::is_starting_again(const Incidents& failures) const {
  return launch_ && launch_->follows_end && launch_->what != LaunchOf::command &&
         !has_failed_since_launch(failures) &&
         (launch_->what != LaunchOf::program || now_.line - launch_->line >= kLinesOfLateRank);
}

// This is 0 if the stamps do not show it.
double RunDetector::seconds_since_launch() const {
  return launch_ && launch_->latest_stamp && now_.earliest
             ? seconds_between(*launch_->latest_stamp, *now_.earliest)
             : 0;
}

// A run may fail before it does any work. A host that starts late also fails, because its peers
// have gone, so the failure must be of a kind that this does not explain.
bool RunDetector::confirms_launch(const Incident& failure) const {
  // A command such as dmesg or nvidia-smi may show more about the failure above it.
  if (!launch_ || !launch_->follows_end || launch_->what == LaunchOf::command) return false;
  if (has_known_cause(failure)) return happens_by_itself(failure);
  if (launch_->follows_cancel && failure.kind == LineKind::cancelled) return true;
  return launch_->what == LaunchOf::job &&
         (failure.kind == LineKind::exit || failure.kind == LineKind::crash);
}

// After a launcher has reported a failed worker, the other ranks can only wait for that worker.
bool RunDetector::is_long_after(const Incident& end) const {
  constexpr double kSecondsOfLastStep = 120;
  return end.kind == LineKind::exit && end.when.latest && now_.earliest &&
         seconds_between(*end.when.latest, *now_.earliest) > kSecondsOfLastStep;
}

void RunDetector::accept_launch(Incidents& failures) {
  if (!launch_) return;
  // In the joined logs of several hosts, the clock goes back at the start of the next one.
  const double passed = seconds_since_launch();
  // The lines of one banner share a stamp.
  const Incident* end = last_end(failures);
  const bool after_end =
      launch_->follows_end && end != nullptr && earlier_by_clock(end->when, now_);
  if (!is_banner(launch_->what) && passed >= 0) {
    guess_run_from(launch_->line, failures);
  } else if (passed > 0 || (passed == 0 && after_end)) {
    end_run_before(launch_->line, failures);
  }
  launch_.reset();
}

void RunDetector::guess_run_from(std::uint64_t line, Incidents& failures) {
  guessed_ = true;
  end_run_before(line, failures);
  launch_.reset();
}

}  // namespace ncclstress
