#include "harness/run/watch/watch_reporter.hpp"

#include <fmt/format.h>

#include "common/vocabulary.hpp"
#include "harness/report/screen/summary.hpp"
#include "harness/system/files.hpp"

namespace ncclstress {

void WatchReporter::say(const std::string& text) const {
  Terminal(json_ ? standard_error() : stream_)
      .paragraph("ncclstress watch: " + text, 2, Colour::bold);
}

void WatchReporter::report(const Findings& findings) const {
  record(findings);
  const std::optional<std::string> simulated = environment_value(kSimulatedMachineVariable);
  if (simulated && !findings.empty()) say(fmt::format("the machine {} is simulated.", *simulated));
  if (!json_) print_explanation(Terminal(stream_), findings);
}

void WatchReporter::record(const Findings& findings) const {
  for (const Finding& finding : findings) {
    if (folder_ != nullptr) folder_->add_finding(finding);
    if (json_) standard_output().write(to_line(finding));
  }
}

}  // namespace ncclstress
