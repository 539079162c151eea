#pragma once

#include <span>

#include "harness/plan/options.hpp"

namespace ncclstress {

enum class Subcommand { none, run, info };  // none: --help or --version was answered

struct CommandLine {
  Subcommand subcommand = Subcommand::none;
  Options options;
};

// Throws UsageError.
CommandLine parse_command_line(std::span<char*> arguments);

}  // namespace ncclstress
