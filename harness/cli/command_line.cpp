#include "harness/cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "harness/cli/option_table.hpp"
#include "harness/errors.hpp"

namespace ncclstress {
namespace {

constexpr const char* kAbout =
    "Benchmarks and stresses multi-GPU communication. It always ends, and it verifies every byte\n"
    "that it times. Without options it makes a quick check of all devices.";

constexpr const char* kExamples = R"(Examples:
  ncclstress --sweep                      every transport, device count and launch mode
  ncclstress --sweep --nccl .venv         test the NCCL that this environment trains with
  ncclstress --devices 0,1 --sizes 8:1G   one size curve
  ncclstress --workloads data_parallel --batches 16,20
  ncclstress --sweep --expect-gpus 8 --expect-transport p2p --min-busbw 300
  ncclstress --inject hang:device=1 --timeout 3s

Exit status: 0 sound, 1 a fault, 2 bad usage, 3 could not test or tell, 128+n on a signal.)";

void add_options(CLI::App& app, Options& options) {
  app.add_flag("--sweep", options.sweep, "Widen every axis that is not given");
  app.add_flag("--dry-run", options.dry_run, "List the cases and stop");
  app.add_flag("--oversubscribe", options.oversubscribe,
               "Map the devices round-robin onto the GPUs there are");
  app.add_flag("--json", options.json, "Print records in place of tables");
  for (const OptionEntry& entry : option_table()) {
    const auto apply = [&entry, &options](const std::vector<std::string>& values) {
      for (const std::string& value : values) apply_option(entry, value, options);
      return true;
    };
    app.add_option(std::string("--") + entry.name, CLI::callback_t(apply), entry.help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->type_name(entry.placeholder)
        ->group(entry.group);
  }
}

}  // namespace

CommandLine parse_command_line(std::span<char*> arguments) {
  CommandLine line{.options = {.command = {arguments.begin(), arguments.end()}}};
  CLI::App app(kAbout, "ncclstress");
  app.footer(kExamples);
  app.set_version_flag("--version", "ncclstress " NCCLSTRESS_VERSION);
  add_options(app, line.options);
  const CLI::App* info =
      app.add_subcommand("info", "Show GPUs, topology, driver, NCCL libraries, interfaces, limits")
          ->fallthrough()
          ->footer("It takes --backend, --nccl, --timeout and --json.");
  CLI::App* explain =
      app.add_subcommand("explain", "Name the cause in NCCL, PyTorch, launcher and kernel logs")
          ->fallthrough()
          ->footer("It takes --json. Exit status: 0 none, 1 a cause, 2 bad input, 3 inconclusive.");
  explain->add_option("LOG", line.logs, "The logs of one job; - is standard input");
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
    line.subcommand = info->parsed() ? Subcommand::info : Subcommand::run;
    if (explain->parsed()) line.subcommand = Subcommand::explain;
  } catch (const CLI::Success& answered) {
    app.exit(answered);
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + ". See ncclstress --help.");
  }
  return line;
}

}  // namespace ncclstress
