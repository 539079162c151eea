#include "harness/analysis/logs/survival.hpp"

#include <algorithm>

#include "harness/analysis/logs/precedence.hpp"

namespace ncclstress {
namespace {

// A job that prints this many lines after an exception that it caught has gone on.
constexpr std::uint64_t kLinesOfDying = 400;
// One that prints this many may have gone on.
constexpr std::uint64_t kLinesOfExiting = 8;
constexpr std::uint64_t kLinesOfReport = 2;

bool occurs_below(const MatchedLines& lines, const Incident& failure) {
  return lines.in(failure.when.file).last > failure.last_line;
}

// Whether the last of these lines is above the failure, with no step between them.
bool ends_just_above(const MatchedLines& lines, const Incident& failure) {
  const MatchedLines::Span span = lines.in(failure.when.file);
  return span.last > 0 && span.last < failure.when.line && span.steps == failure.steps;
}

}  // namespace

Aftermath::Aftermath(const Evidence& log)
    : log_(log),
      proof_(log.of(LineKind::succeeded)),
      end_(log.of(LineKind::finished).with(proof_)),
      any_end_(end_.with(log.of(LineKind::last_words))),
      init_(log.of(LineKind::init)),
      exits_(log.of(LineKind::exit)),
      stop_requests_(log.of(LineKind::stop_request)) {}

std::uint64_t Aftermath::steps_after(const Incident& failure) const {
  return timeline_of(failure).steps() - failure.steps;
}

// A single step is often a progress bar that is drawn once more, and a script may print that the
// job is done however it ended.
bool Aftermath::survived(const Incident& failure) const {
  if (is_lasting(failure)) return false;
  const auto follows = [&](const MatchedLines& lines) { return occurs_below(lines, failure); };
  if (failure.kind == LineKind::exit || failure.kind == LineKind::peer_lost ||
      failure.kind == LineKind::terminated) {
    // A server that was asked to stop ends its workers, and may complain that they have gone.
    if (ends_just_above(stop_requests_, failure) && follows(end_)) return true;
  }
  if (failure.fatality == Fatality::fatal) {
    // What was killed or missing was only a helper, if the job still says that it has succeeded.
    const std::uint64_t last_exit = exits_.in(failure.when.file).last;
    if (failure.kind == LineKind::sigkill) return follows(proof_) && !follows(exits_);
    // srun reports the exit of a missing program on the next lines.
    return follows(proof_) &&
           std::ranges::any_of(timeline_of(failure).failures(), [&](const Incident& f) {
             const bool is_about_it =
                 f.last_line == failure.last_line || failure.kind == LineKind::exit;
             return is_own_error(f) && f.name == kMissingProgram && is_about_it &&
                    last_exit <= f.last_line + kLinesOfReport;
           });
  }
  if (steps_after(failure) > (follows(end_) ? 0 : 1) || follows(proof_)) return true;
  if (failure.kind == LineKind::peer_lost) {
    // The ranks leave one by one after the work is done.
    const auto precedes = [&](const MatchedLines& lines) {
      const MatchedLines::Span end = lines.in(failure.when.file);
      return end.first > 0 && end.first < failure.when.line && end.steps == failure.steps;
    };
    return precedes(end_) || (failure.steps > 0 && !exits_ && precedes(log_.of(LineKind::closed)));
  }
  // NCCL can start without NVML.
  if (failure.cause == Cause::rendezvous_failed || failure.cause == Cause::driver_mismatch)
    return follows(init_);
  if (!is_own_error(failure) || follows(exits_)) return false;
  return lines_after(failure) > (failure.fatality == Fatality::mentioned ? 2 : kLinesOfDying);
}

bool Aftermath::may_be_harmless(const Incident& failure) const {
  if (!is_own_error(failure) || failure.fatality == Fatality::fatal) return false;
  const bool after_the_work =
      failure.fatality == Fatality::mentioned && ends_just_above(proof_, failure);
  return after_the_work || occurs_below(any_end_, failure) ||
         lines_after(failure) > kLinesOfExiting;
}

bool Aftermath::precedes_kill(const Incident& failure, const Incident& kill) const {
  if (failure.fatality == Fatality::mentioned || steps_after(failure) > kBufferedSteps) {
    return false;
  }
  // The peers of a killed worker notice it before the launcher does.
  if (failure.kind == LineKind::peer_lost) {
    return kill.kind == LineKind::terminated && is_earlier(failure.when, kill.when);
  }
  return failure.kind != LineKind::exit || kill.kind != LineKind::sigkill ||
         earlier_in_file(failure.when, kill.when);
}

bool Aftermath::may_end_a_hang(const Incident& kill) const {
  return kill.kind == LineKind::interrupt && init_ && timeline_of(kill).steps() == 0;
}

std::uint64_t Aftermath::lines_after(const Incident& failure) const {
  return timeline_of(failure).now().line - failure.last_line;
}

const LogTimeline& Aftermath::timeline_of(const Incident& failure) const {
  return log_.files()[failure.when.file].timeline();
}

}  // namespace ncclstress
