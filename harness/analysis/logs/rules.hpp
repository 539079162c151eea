// The patterns that a log line is tried against. None is anchored, so any prefix may precede it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "harness/causes/catalogue.hpp"

namespace ncclstress {

// The kinds of line that a rule can match.
enum class LineKind {
  // These need no other line: the rule gives a cause, or its `text` gives a next step or the reason
  // why the line is harmless. The `text` of a cause, if any, replaces the catalogue's fix.
  cause,
  lead,
  harmless,
  // These are signals. The rule's `text` says who sent one.
  cancelled,  // by a person or the scheduler
  sigkill,
  terminated,  // by SIGTERM, which a launcher also sends after a failure
  interrupt,
  // These are failures without a known cause, or whose cause depends on where they occur.
  sigbus,
  timed_out,
  no_rendezvous,
  peer_lost,
  exit,  // A parent reports that a process failed.
  crash,
  error,  // of NCCL, CUDA or the scheduler
  bad_command,
  exception,
  odd_exception,  // Its name alone does not show that it is an exception.
  // These are the other parts of a traceback and of torchrun's report.
  advisory,  // a warning of Python or of a library
  excuse,
  fatal_notice,
  chain_link,
  traceback,
  frame,
  source_text,
  first_exit,
  // These show the progress and the outcome of the job.
  launch,        // Every host prints this once.
  job_launch,    // The whole job prints this once.
  prompt,        // A shell waits for the next command.
  typed_launch,  // A job is started at such a prompt.
  search,        // The line is a command that looks for a message, and so is not that message.
  server_ready,  // All the workers of a server have started.
  stop_request,  // A server is asked to shut down.
  warning,
  closing_warning,  // NCCL prints these when it closes a communicator, after any end.
  control_c,
  init,
  step,
  progress_bar,
  counter,
  side_work,
  succeeded,  // Only work that went well prints this.
  finished,
  last_words,  // These show an end only if the file ends with them.
  unfinished,  // If the file ends with one of these, work had begun again or was stuck.
  closed,
  // These show a cause only together with other lines.
  version,
  node_count,
  wsl,
  plugin_warning,
  plugin_given_up,
  other_device,
  interfaces,
  connect_failure,
  cuda_failure,
  call_trail,
  via_p2p,
  via_net,
  via_socket,
  no_verbs,
  shm_refused,
  huge_allocation,
  iommu,
  peer_access,
  wrong_data,
  wrong_copy,
  timeout,
  store_timeout,
  data_parallel,
  gather,
  batch,
  gpu_count,
  gpu_row
};

struct Rule {
  LineKind kind;
  const char* pattern;  // RE2
  const char* text = "";
  const char* unless = nullptr;       // the rule skips a line that also matches this
  Cause cause = Cause::inconclusive;  // for LineKind::cause
};

// These messages are failures without a known cause, and each has a next step.
inline constexpr const char* kUnplacedLackOfMemory =
    "(?:Error|Exception): .*(?i:out of memory|cannot allocate memory|(?:not enough|insufficient) "
    "(?:\\w+ )?memory)";
inline constexpr const char* kServerWatchdog =
    R"([Ww]atchdog timeout \(|Engine iteration timed out)";

// The texts of the rules for a bad command, which become the names of their failures.
inline constexpr const char* kWrongCommandLine = "wrong command line";
inline constexpr const char* kMissingProgram = "missing program";

// The rules about how a job goes and ends, whatever the cause.
std::vector<Rule> outcome_rules();

// All the rules.
const std::vector<Rule>& rule_table();

// Replaces `matches` with the indices in the table of the rules that `line` matches, ascending.
void match_rules(std::string_view line, std::vector<int>& matches);

// The line, or if it is long the part that `rule` matched.
std::string excerpt(std::string_view line, std::size_t rule);

}  // namespace ncclstress
