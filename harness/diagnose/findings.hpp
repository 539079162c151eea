// Conclusions from a run's records. All of it is pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/plan/options.hpp"
#include "results/records.hpp"

namespace ncclstress {

using Results = std::vector<Result>;
using Findings = std::vector<Finding>;

// Hangs, crashes, errors and wrong data, one finding for each kind and set of suspects.
Findings failure_findings(const Results& results);
// The fault that the failure's own message and log name, if any.
std::optional<Finding> explained(const Result& failure);
// What was not tested, or not reached.
Findings coverage_findings(const Run& run, const Results& results);
// Idle devices and an overfull first device.
Findings training_findings(const Results& results);
Findings expectation_findings(const Run& run, const Results& results, const Expectations& expect);
Findings setting_findings(const Run& run, const std::vector<std::string>& ignored_lines);

Summary summarise_run(const Results& results, const Findings& findings, bool interrupted);

// "all_reduce 4 MiB", "data_parallel batch 16"
std::string point_text(const Result& result);
// "devices 0-9, thread, p2p"
std::string case_text(const Result& result);

}  // namespace ncclstress
