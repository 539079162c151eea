// The rules about how a job goes and ends, from what Python, the launchers and the schedulers
// print.
#include "common/lists.hpp"
#include "harness/analysis/logs/rules.hpp"

namespace ncclstress {
namespace {

// The most exact rule of each kind comes first.
std::vector<Rule> signal_rules() {
  // A launcher says this while it ends the remaining workers.
  constexpr const char* kCleanUp =
      "Sending process|Unable to shutdown process|closing signal|DUE TO TASK FAILURE";
  return {
      {LineKind::cancelled,
       "CANCELLED AT .* DUE TO TIME LIMIT|PBS: job killed: walltime|TERM_RUNLIMIT|State: TIMEOUT "
       "\\(",
       "it reached its time limit"},
      {LineKind::cancelled, "CANCELLED AT .* DUE TO (?:PREEMPTION|JOB REQUEUE)|TERM_PREEMPT",
       "the scheduler preempted or requeued it"},
      {LineKind::cancelled, "CANCELLED AT .* DUE TO NODE FAILURE|srun: error: Node failure on",
       "one of its nodes failed"},
      {LineKind::cancelled, R"(\*\*\* JOB \S+ (?:ON \S+ )?CANCELLED AT|TERM_OWNER|TERM_ADMIN)",
       "a user or the scheduler cancelled it"},
      {LineKind::cancelled,
       R"(Received (?:1|Signals.SIGHUP) death signal|got signal: 1\b|(?:\d|by signal:) Hangup\b)",
       "it got SIGHUP, as when its terminal closes"},
      {LineKind::cancelled,
       R"(Received (?:2|Signals.SIGINT) death signal|got signal: 2\b|srun: sending Ctrl-C|)"
       "Main process received SIGINT|is killed by signal: Interrupt",
       "it got SIGINT, as from Ctrl-C"},
      {LineKind::sigkill,
       R"((?:[Ee]xit ?code|return code|with code) *[:=]? *(?:-9|137)\b|(?:with|on|from|by) signal:? (?:9\b|SIGKILL|Killed)|)"
       R"(Signals.SIGKILL: 9|Signal 9 \(SIGKILL\)|tasks? [\d,-]+: Killed|\d ?Killed(?:  |\s*$)|(?:^|[\]:] ?)Killed\s*$)",
       "a process got SIGKILL", kCleanUp},
      {LineKind::terminated,
       R"(Received \S+ death signal|got signal: \d|\*\*\* STEP \S+ (?:ON \S+ )?CANCELLED AT|)"
       R"((?:exit ?code|return code|with code) *[:=]? *(?:-15|143)\b|Signals.SIGTERM: 15|)"
       R"((?:with|on|from|by) signal:? (?:15\b|SIGTERM|Terminated)|tasks? [\d,-]+: Terminated|)"
       R"(\d Terminated(?:  |\s*$)|(?:^|\])Terminated\s*$|SIGTERM received at time|Received SIGTERM: 15|Main process received SIGTERM|)"
       R"((?:Error|Exception): .*(?:SIGTERM|Termination signal)|SIGTERM \(@\w+\) received by PID|)"
       R"(srun: (?:Job step aborted|forcing job termination|Force Terminated))",
       "it got SIGTERM", kCleanUp},
      // vLLM's handler of SIGTERM raises this.
      {LineKind::terminated, "KeyboardInterrupt: (?:MQLLMEngine )?terminated", "it got SIGTERM"},
      {LineKind::terminated, R"((?:[Ee]xit ?code|return code|with code) *[:=]? *130\b)",
       "it got SIGINT, as from Ctrl-C", kCleanUp},
      {LineKind::interrupt,
       R"(KeyboardInterrupt(?::.*|\s*|.*\| \d+/\d+ \[.*)$|Detected KeyboardInterrupt|Keyboard interrupt)",
       "it got SIGINT, as from Ctrl-C", R"(except |raise |\*\*\* Keyboard)"},
      {LineKind::control_c, R"(\^C)"},
  };
}

std::vector<Rule> symptom_rules() {
  constexpr const char* kClosing =
      "NCCL WARN .*(?:Accept failed Resource temporarily|Failed to execute operation Close|"
      "Could not receive type from localRank)";
  return {
      {LineKind::sigbus,
       R"(Bus error|(?:exit ?code|return code|with code) *[:=]? *-7\b|(?:signal|Signals.) ?SIGBUS|[Ss]ignal 7 \()"},
      {LineKind::timed_out,
       "Watchdog caught collective|watchdog got stuck|failed to pass monitoredBarrier|"
       "reached monitoredBarrier, but received errors|Monitored Barrier encountered error|"
       R"(Timed out waiting \d+ms for (?:send|recv)|retrieving ncclUniqueId.*(?i:timeout)|)"
       "Timeout at NCCL work|RPC call to \\w+ timed out"},
      {LineKind::timed_out, kServerWatchdog, "", "soft=True"},
      {LineKind::no_rendezvous,
       "client socket has (?:timed out|failed to connect to any)|Timed out .*waiting for "
       "(?:clients|workers)|"
       "Barrier timed out.*(?:PjRT_Client_Connect|Wait_for_all_tasks_to_register)|"
       R"(Rendezvous(?:Timeout|Connection)Error(?::|\s*$)|connect\(\) timed out|)"
       "_store\\.cc.*Wait timeout for key|Timed out initializing process group in store based "
       "barrier",
       "", "will retry|retrying"},
      {LineKind::peer_lost,
       "Connection (?:closed|reset) by (?:remote )?peer|remote process exited|ncclRemoteError|"
       "(?:BrokenPipe|ConnectionReset|ConnectionRefused|DistNetwork|DistStore)Error|"
       "Error: (?:Broken pipe|Socket Timeout|Connection (?:refused|timed out)|No route to host)|"
       R"((?:^|[ :\]])(?:EOFError|TimeoutError|_?queue\.Empty)\s*$|asyncio\S*CancelledError|)"
       R"((?:send|recv)(?:Bytes|Value) failed|[Ff]ailed to recv, got 0 bytes|)"
       R"(store->get\(.*got error|TCP (?:receive|send) error|)"
       R"(Rendezvous\w+Error|Observed flight recorder dump signal)",
       "", R"(NCCL INFO|[Rr]etrying|urllib3|requests\.|wandb)"},
      {LineKind::exit,
       R"(failed \(exitcode|exits with return code = -?[1-9]|ChildFailedError|CalledProcessError: |)"
       R"(Process(?:Raised|Exited)Exception|tasks? [\d,-]+: Exited with exit code|exited with non-zero status|)"
       R"(rank \d+ exited with code [1-9]|Child process with PID \d+ terminated with code)",
       "", "<class "},
      // vLLM, Ray and PyTorch's loader raise these in a parent whose worker failed.
      {LineKind::exit,
       "Engine ?[Cc]ore initialization failed|WorkerProc initialization failed|"
       "Engine process failed to start|Error: Executor failed|"
       R"((?:EngineDead|RayGet|RayActor|ActorDied|ActorUnavailable|WorkerCrashed)Error(?::|\s*$)|)"
       R"(RayTaskError\(|Worker proc \S+ died|Worker \w+ pid \d+ died|BrokenProcessPool|)"
       R"(DataLoader worker .* exited unexpectedly|Error: Caught \w+ in |A worker died or was killed|)"
       R"(Job '?\w+'? failed|status: FAILED|Error: Pin memory thread exited|Error: cancelled\s*$)"},
      {LineKind::exit, R"(FAILED \((?:errors|failures)=\d)"},  // Python's unittest
      {LineKind::exit, R"(State: FAILED \(exit code [1-9])"},  // Slurm's summary
      {LineKind::exit, "CANCELLED AT .* DUE TO TASK FAILURE"},
      // SGLang kills all its own processes after this.
      {LineKind::exit, "Received sigquit from a child|SIGQUIT received.*child failed"},
      {LineKind::crash,
       R"(Segmentation fault|core dumped|terminate called|Fatal Python error|double free or|)"
       R"(SIG(?:SEGV|ABRT|ILL|FPE)\b|(?:on|from) signal (?:4|6|8|11)\b|signal: Aborted|: Aborted\s*$|)"
       "FatalError: .* is detected by the operating system",
       "", "[Ii]nstall|[Rr]egister"},
      {LineKind::error, "Some NCCL operations have failed or timed out"},
      {LineKind::error,
       "inconsistent 0 params|unhandled (?:cuda|system)|NCCL [Ee]rror|CUDA error: |"
       "Test (?:\\w+ )?fail"},
      {LineKind::error,
       R"(srun: error|sbatch: error|NVRM: Xid|MPI_ABORT was invoked|nccl[A-Z]\w+Error: )"},
      // MPI, glog and the compilers' run-time libraries end the process after these.
      {LineKind::error,
       R"(An error occurred in MPI_|Fatal error in P?MPI_|MPICH ERROR|\bF\d{4} \d\d:\d\d:\d\d|)"
       "OMP: Error #|forrtl: severe"},
      {LineKind::error, kUnplacedLackOfMemory, "", "NCCL INFO|WARNING"},
      // Our own verdicts, when they are in a log among other lines.
      {LineKind::error,
       R"re(\b(?:FAIL|INCONCLUSIVE|INTERRUPTED): \d+ ok|"verdict": ?"(?:fail|in))re"},
      {LineKind::warning, "NCCL WARN", "", kClosing},
      {LineKind::closing_warning, kClosing},
  };
}

std::vector<Rule> python_rules() {
  constexpr const char* kCode = R"(\b(?:raise|except|class|import) [\w.(, ]*(?:Error|Exception)|)"
                                // The real exception follows further down.
                                "operation failed in the TorchScript interpreter";
  return {
      {LineKind::bad_command,
       R"(\S: error: (?:argument |unrecognized arguments|the following arguments are required|ambiguous option))",
       kWrongCommandLine},
      // The library tyro draws a box with this title.
      {LineKind::bad_command,
       R"(\xE2\x94\x80 (?:Parsing error|Unrecognized options|Required options) \xE2)",
       kWrongCommandLine},
      {LineKind::bad_command,
       R"(python[\d.]*: (?:can't open file |No module named |Error while finding module)|error: execve\(\)|)"
       R"(executable file not found in \$PATH)",
       kMissingProgram},
      {LineKind::bad_command,
       R"(: command not found\s*$|line \d+: .*: No such file or directory\s*$)"},
      {LineKind::exception,
       R"((?:\b_?[A-Z]\w*(?:Error|Exception)|\bException)(?:\(\w+\))?(?:: |:?\s*$))", "", kCode},
      {LineKind::odd_exception,
       R"((?:^|[\])>:] ?|\dZ )(?:(?:[a-z_]\w*\.)+(?:[A-Z]\w+|error)(?:: |\s*$)|StopIteration))", "",
       R"(Warning|\b(?:raise|except|class|import|INFO|DEBUG)\b)"},
      {LineKind::advisory, R"(Warning: |\bWARNING\b|\bINFO:[\w.]+:)"},
      {LineKind::excuse,
       "Exception ignored|--- Logging error ---|Error in atexit|Exception in thread|"
       "Exception occurred during processing of request|Exception in ASGI application|"
       "exception was never retrieved"},
      // Hydra prints this above the exception that it ends the process for.
      {LineKind::fatal_notice, "Error executing job with overrides"},
      {LineKind::chain_link,
       "During handling of the above exception|exception was the direct cause"},
      {LineKind::chain_link, R"(\+-{16} \d+ -{16})"},  // a member of a group of exceptions
      {LineKind::traceback, R"(Traceback \(most recent call last\))"},
      // The second form is that of the library Rich, which draws a box.
      {LineKind::frame,
       R"(File (?:"|\xE2\x80\x9C)[^"]+(?:"|\x9D), line \d+|\xE2\x94\x82 \S+\.py:\d+ in )"},
      {LineKind::source_text, R"(\b(?:raise|except|assert|print|return)\b[ (]|logger\.\w+\()"},
      {LineKind::first_exit,
       R"(Root Cause \(first observed|rank +: \d+ \(local_rank|exitcode +: -?\d+ \(pid)"},
  };
}

std::vector<Rule> progress_rules() {
  static const std::string kPrompt =
      R"(^(?:\([\w.-]+\) )*(?:\[?[\w.-]+@[\w.-]+[: ]\S*|bash-[\d.]+)[$#] )";
  static const std::string kTypedLaunch =
      kPrompt + R"((?:\w+=\S* )*\S*\b(?:torchrun|deepspeed|accelerate launch|mpirun|vllm serve|)"
                R"(python[\d.]* (?:-u )?(?:\S+\.py|-m torch\.distributed))\b)";
  return {
      {LineKind::launch, "Setting OMP_NUM_THREADS environment"},
      {LineKind::job_launch,
       R"(runner\.py:\d+:main\] cmd = |vLLM API server version|Started a local Ray instance)"},
      {LineKind::prompt, kPrompt.c_str()},
      {LineKind::typed_launch, kTypedLaunch.c_str(), "", "collect_env"},
      {LineKind::search, R"((?:^|[|$#+] *)[ez]?grep +['"-])", "", "(?:Error|Exception).*grep"},
      {LineKind::server_ready, "Application startup complete"},
      {LineKind::stop_request,
       "received signal=SIG(?:TERM|INT)|SIGTERM received.*shutting down|Shutting down FastAPI HTTP "
       "server"},
      {LineKind::init, R"(Init (?:START|COMPLETE)|nRanks \d+ nNodes)"},
      {LineKind::step, R"((?i)(?:\b|_)(?:step|iter|iteration)[ :=\[]+0*[1-9]|loss['"]?[ :=]+\d)",
       "",
       R"(nThread|--\w|(?:max|log|save|eval|warmup)_(?:step|iter)|\*\*\* STEP|job step|File ")"},
      {LineKind::step, R"(\b[1-9]\d*/\d+ \[\d+:\d\d)", "",
       R"([Ll]oading|Fetching|Resolving|Capturing|\b(?:Map|Filter)\b|okeniz|examples/s)"},
      {LineKind::step, R"(\[ *[1-9]\d*/ *\d+\] +eta: )"},
      {LineKind::step, R"(\d+ +\d+ +(?:float|half|double|bfloat16|u?int\d+) +\S+ +-?\d)"},
      {LineKind::step, R"((?i)\bepoch[ :=\[]+(?:[2-9]|1\d))", "", "--"},
      {LineKind::step, R"("POST /\S* HTTP/[\d.]+" [24]00|Avg generation throughput: [1-9])"},
      {LineKind::progress_bar, R"(\d%\|.*\| \d+/\d+ \[\d+:\d\d)"},
      {LineKind::counter,
       R"((?i)\b(?:epoch|step|iter|iteration)\W*\d+ ?/ *\d|Training(?: Progress)?: 100%)"},
      {LineKind::side_work,
       R"(\b(?i:map|filter|tokeni[sz]|preprocess|process(?:ing|ed)|download|generating|extract|)"
       R"(evaluating|caching|indexing|converting|saving|writing).*\b[1-9][\d.,]*[kMG]?B?(?:/| of |%| examples))",
       "", "NCCL|Error|100%"},
      {LineKind::succeeded,
       "Avg bus bandwidth|Out of bounds values : 0 OK|Test passed|is successful!|train_runtime|"
       "successfully finished|exits successfully|status: SUCCEEDED|Job '?\\w+'? succeeded|"
       R"(after training is done|stopped: .max_(?:epochs|steps)=\d+. reached|Final validation metrics)"},
      {LineKind::succeeded, R"(:::MLLOG .*"run_stop".*"status": "success")"},
      // A server does not finish. It is healthy if the last thing that it does is to answer.
      {LineKind::finished, R"("POST /\S* HTTP/[\d.]+" 200|Application shutdown complete)"},
      // Slurm's summary says only that the last command of the script succeeded.
      {LineKind::finished, R"(State: COMPLETED \(exit code 0\))"},
      {LineKind::finished, "Signaling Trainer to stop"},  // Lightning's early stopping
      {LineKind::finished,
       R"((?i)\b(?:train(?:ing)?|fine-?tuning|job|run) (?:is |has |was )?(?:completed?|finished|done|ended)\b|)"
       R"((?:finished|completed|done|end(?: of)?) training|\btraining (?:time:?|took) \d+:\d\d:\d\d|wandb: (?:Run summary|Synced \d))",
       "", R"((?i)\b(?:until|when|once|after|before|not|if|echo)\b|dry.run|warm)"},
      {LineKind::last_words,
       R"(\bPASS(?:ED)?\b|(?i:(?:^|[\[\]):=*>-] ?|\dZ )(?:all )?(?:done|finished|completed|success)\W*$))"},
      {LineKind::last_words,
       R"((?i)\b(?:evaluation|testing|inference|benchmark|experiments?|task|script)s? (?:is |has )?(?:completed?|finished|done)\b|)"
       R"((?:completed|finished) successfully|\btotal (?:\w+ )?time\b|\bend time\b|)"
       R"(\btraining time:? \d|\bend (?:of )?(?:evaluation|testing)\b|\bbusbw: \d)",
       "", R"((?i)load|install|download|(?:Test|Val\w*|Epoch): \[|loss\b.*total time|s / it\))"},
      {LineKind::last_words,
       R"((?i)\ball tests (?:have )?completed|\bjob success|experiments concluded|\btraining stops\b|)"
       R"(early stopping (?:at|triggered)|\bexit code:? 0\s*$)"},
      {LineKind::last_words,
       R"((?i)\b(?:results?|summary|predictions|report) (?:(?:are|is|were|was|has been|have been) )?(?:saved|written)\b|)"
       R"(\b(?:saved|wrote) (?:\w+ )?(?:results|summary|predictions|report|final metrics|final model)\b|\bpredict_steps_per_second\b)",
       "", R"((?i)\b(?:will|intermediate|partial|epoch|step|iter))"},
      {LineKind::unfinished,
       R"((?i)\b(?:start(?:ing)?|running|begin(?:ning)?) (?:train|evaluation)|\b\d{1,2}%\|)"},
      {LineKind::unfinished,
       R"("POST /\S* HTTP/[\d.]+" 5\d\d|No available shared memory broadcast block found)"},
      {LineKind::closed, "(?:Destroy|Abort) COMPLETE"},
      {LineKind::closed,
       R"(destroy_process_group\(\) was not called|process group has NOT been destroyed)"},
  };
}

}  // namespace

std::vector<Rule> outcome_rules() {
  std::vector<Rule> all;
  for (const auto group : {signal_rules, symptom_rules, python_rules, progress_rules}) {
    append(all, group());
  }
  return all;
}

}  // namespace ncclstress
