#include "harness/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "harness/cli/option_table.hpp"
#include "harness/cli/values.hpp"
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

CLI::App* add_doctor(CLI::App& app, UserJob& job) {
  CLI::App* doctor =
      app.add_subcommand("doctor", "Find the fault, shrink it and prove a fix")
          ->fallthrough()
          ->footer(
              "It takes --devices, --oversubscribe, --backend, --nccl, --launch, --timeout,\n"
              "--max-time, --out, --logs, --json and --inject.\n"
              "`ncclstress doctor -- COMMAND...` examines your own job, and runs it many times.");
  const auto read_deadline = [&job](const std::string& text) {
    try {
      job.deadline_s = parse_duration(text);
    } catch (const std::invalid_argument& error) {
      throw UsageError(fmt::format("--deadline {:.80}: {}.", text, error.what()));
    }
  };
  doctor
      ->add_option_function<std::string>("--deadline", read_deadline,
                                         "How long each run of COMMAND may take (default 2m)")
      ->type_name("TIME");
  return doctor;
}

// Takes what follows `doctor ... --` out of the arguments, so that none of it is read as ours.
std::vector<std::string> take_command(std::span<char*>& arguments) {
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  if (dashes == arguments.end() ||
      std::find(arguments.begin(), dashes, std::string_view("doctor")) == dashes) {
    return {};
  }
  std::vector<std::string> command(dashes + 1, arguments.end());
  if (command.empty()) throw UsageError("give the command to examine after `doctor --`.");
  arguments = {arguments.begin(), dashes};
  return command;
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
  const CLI::App* doctor = add_doctor(app, line.job);
  line.job.command = take_command(arguments);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
    line.subcommand = info->parsed() ? Subcommand::info : Subcommand::run;
    if (explain->parsed()) line.subcommand = Subcommand::explain;
    if (doctor->parsed()) line.subcommand = Subcommand::doctor;
  } catch (const CLI::Success& answered) {
    app.exit(answered);
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + ". See ncclstress --help.");
  }
  return line;
}

}  // namespace ncclstress
