// Carries out probes on the real machine.
#pragma once

#include "harness/doctor/probe.hpp"
#include "harness/supervise/case_runner.hpp"

namespace ncclstress {

// Records the results under `case_id`. Throws Stopped.
Observation run_probe(const CaseContext& context, const Probe& probe, int case_id);

}  // namespace ncclstress
