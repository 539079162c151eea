#include "harness/run/tune/tune.hpp"

#include "harness/commands/subcommand.hpp"

namespace ncclstress {

Subcommand tune_command() {
  const auto folder = std::make_shared<std::optional<std::string>>();
  return {.name = "tune",
          .about = "Find faster NCCL settings, prove them, and write them down",
          .footer =
              "It applies nothing. By default it tunes all_reduce, all_gather and reduce_scatter "
              "from 16K to 128M, and confirms each gain with 5 repeats. Of the other workloads, "
              "NCCL lets it tune only broadcast and reduce.\n\nExamples:\n"
              "  ncclstress tune\n  ncclstress tune --traffic job.traffic\n  ncclstress tune "
              "--mesh tp=4 --workloads all_reduce --sizes 1M:1G",
          .shared_options = {"plan",      "devices",    "oversubscribe", "backend", "nccl",
                             "workloads", "sizes",      "ifnames",       "launch",  "repeats",
                             "dtypes",    "mesh",       "mesh-axes",     "traffic", "timeout",
                             "max-time",  "point-time", "threshold",     "json",    "out",
                             "logs",      "seed",       "inject"},
          .flags = {{"folder", "DIR",
                     "Where to write the settings (default ncclstress-tuning-TIME-PID)",
                     [folder](const std::string& text) { *folder = text; }}},
          .run = [folder](RunContext& context, const std::vector<std::string>& /*operands*/) {
            return run_tune(context, *folder);
          }};
}

}  // namespace ncclstress
