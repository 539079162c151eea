#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/doctor/user_job.hpp"
#include "harness/plan/options.hpp"

namespace ncclstress {

// none: --help or --version was answered
enum class Subcommand { none, run, info, explain, doctor };

struct CommandLine {
  Subcommand subcommand = Subcommand::none;
  Options options;
  std::vector<std::string> logs;  // to explain
  UserJob job;                    // for the doctor
};

// Throws UsageError.
CommandLine parse_command_line(std::span<char*> arguments);

}  // namespace ncclstress
