#include "harness/analysis/explain/exit_status.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <cstring>

#include "common/lists.hpp"
#include "harness/causes/catalogue.hpp"

namespace ncclstress {
namespace {

// A shell adds this to the number of the signal that ended a process.
constexpr int kStatusOfSignals = 128;

std::string status_text(int status) {
  const int signal = status - kStatusOfSignals;
  const std::string text = fmt::format("the job ended with status {}", status);
  return signal > 0 && signal <= SIGSYS
             ? fmt::format("{}, which means signal {} ({})", text, signal, ::strsignal(signal))
             : text;
}

Finding finding_from_status(int status) {
  const std::string text = status_text(status);
  if (contains(std::array{SIGHUP, SIGINT, SIGKILL, SIGTERM}, status - kStatusOfSignals))
    return finding_of(Cause::job_killed, {text + ", and its output shows no failure before that"});
  return with_fix(
      finding_of(Cause::inconclusive, {text + ", but its output does not show why"}),
      "Check that the job prints its errors, and that its script does not fail in a later command. "
      "After a crash, PYTHONFAULTHANDLER=1 or a core dump shows where it happened.");
}

}  // namespace

Findings with_failed_status(Findings logs, int status, bool has_unexplained_errors) {
  if (!logs.empty() && logs.front().severity == Severity::fault) return logs;
  if (has_unexplained_errors && !logs.empty() && cause_of(logs.front()) == Cause::inconclusive) {
    logs.front().evidence.push_back(status_text(status));
    return logs;
  }
  std::erase_if(logs, [](const Finding& finding) {
    return cause_of(finding) == Cause::none || cause_of(finding) == Cause::inconclusive;
  });
  logs.insert(logs.begin(), finding_from_status(status));
  return logs;
}

}  // namespace ncclstress
