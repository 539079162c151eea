// What `info` and `--dry-run` print.
#pragma once

#include "harness/report/terminal.hpp"
#include "results/records.hpp"

namespace ncclstress {

void print_machine(const Terminal& out, const Run& run);
void print_plan(const Terminal& out, const Run& run);

}  // namespace ncclstress
