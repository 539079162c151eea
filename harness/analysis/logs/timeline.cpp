#include "harness/analysis/logs/timeline.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "common/lists.hpp"
#include "harness/analysis/logs/precedence.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kMostFailures = 64;
// PyTorch prints NCCL's own message this many lines under a generic error, at most.
constexpr std::uint64_t kLastErrorDistance = 4;
constexpr std::uint64_t kLongestMessage = 60;  // lines of one exception

bool is_alike(const Incident& a, const Incident& b) {
  return std::tie(a.kind, a.cause, a.name, a.fatality, a.next_run_line) ==
         std::tie(b.kind, b.cause, b.name, b.fatality, b.next_run_line);
}

}  // namespace

void LogTimeline::next_line(const std::optional<LogStamp>& stamp) {
  ++now_.line;
  now_.latest.reset();
  if (stamp) {
    now_.earliest = stamp->seconds;
    now_.latest = stamp->seconds + stamp->resolution;
  }
  runs_.read_line(now_, failures_);
  if (!stamp) return;
  const std::uint64_t previous = std::exchange(stamped_line_, now_.line);
  if (!std::exchange(awaits_stamp_, false)) return;
  for (Incident& failure : failures_) {
    if (failure.when.line <= previous) continue;
    // Where the clock goes back, logs were joined or buffered, and neither stamp bounds the line.
    if (earlier_by_clock(now_, failure.when)) {
      failure.when.earliest.reset();
    } else {
      failure.when.latest = now_.latest;
    }
  }
}

Incidents LogTimeline::final_failures() const {
  Incidents failures = failures_;
  RunDetector(runs_).read_end_of_file(failures);
  return failures;
}

void LogTimeline::add(Incident failure, const FailedProcess& process) {
  runs_.read_failure(failure, process, failures_);
  failure.when = now_;
  failure.last_line = now_.line;
  failure.steps = steps_;
  if (failure.kind == LineKind::peer_lost) {
    std::erase_if(failures_, [&](const Incident& above) {
      return above.kind == LineKind::error && above.when.line + kLastErrorDistance >= now_.line;
    });
  }
  if (has_known_cause(failure) && !is_own_error(failure)) {
    // The message of such an exception begins on a later line, and this is that message.
    std::erase_if(failures_, [&](const Incident& above) {
      const bool is_its_start = is_own_error(above) && above.quotes.back().ends_with("Error:") &&
                                above.last_line + kLongestMessage >= now_.line;
      if (is_its_start) {
        failure.fatality = std::max(failure.fatality, above.fatality);
        if (above.source) failure.source = above.source;
      }
      return is_its_start;
    });
  }
  awaits_stamp_ = awaits_stamp_ || !now_.latest;
  const auto known =
      std::ranges::find_if(failures_, [&](const Incident& f) { return is_alike(f, failure); });
  if (known == failures_.end()) {
    make_room();
    failures_.push_back(std::move(failure));
    return;
  }
  if (known->fatality != Fatality::fatal && steps_ > known->steps + 1) {
    *known = std::move(failure);  // The job outlived the earlier one.
    return;
  }
  if (earlier_by_clock(failure.when, known->when)) std::swap(*known, failure);
  known->absorb(failure);
  known->last_line = now_.line;
  known->steps = steps_;
}

void LogTimeline::mark_as_caught(const std::string& name) {
  for (Incident& failure : failures_) {
    if (is_own_error(failure) && failure.name == name && failure.fatality == Fatality::raised)
      failure.fatality = Fatality::mentioned;
  }
}

bool LogTimeline::blame_failed_start() {
  constexpr std::uint64_t kLinesOfStarting = 200;
  constexpr std::array kFailedStarts{Cause::port_in_use,     Cause::rendezvous_failed,
                                     Cause::invalid_device,  Cause::driver_too_old,
                                     Cause::driver_mismatch, Cause::fabric_manager};
  const auto start = std::ranges::find_if(failures_, [&](const Incident& f) {
    return contains(kFailedStarts, f.cause) && f.last_line + kLinesOfStarting > now_.line;
  });
  if (start != failures_.end()) start->fatality = Fatality::fatal;
  return start != failures_.end();
}

// Forgets the oldest failure that did not end the present run, or else the newest.
void LogTimeline::make_room() {
  if (failures_.size() < kMostFailures) return;
  const auto minor = std::ranges::find_if(failures_, [](const Incident& f) {
    return f.in_earlier_run() || (is_own_error(f) && f.fatality != Fatality::fatal);
  });
  failures_.erase(minor != failures_.end() ? minor : std::prev(failures_.end()));
}

}  // namespace ncclstress
