#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/plan/options.hpp"

namespace ncclstress {

enum class Subcommand { none, run, info, explain };  // none: --help or --version was answered

struct CommandLine {
  Subcommand subcommand = Subcommand::none;
  Options options;
  std::vector<std::string> logs;  // to explain
};

// Throws UsageError.
CommandLine parse_command_line(std::span<char*> arguments);

}  // namespace ncclstress
