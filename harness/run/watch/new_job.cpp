#include <fmt/format.h>

#include <thread>

#include "common/clock.hpp"
#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/explain/files.hpp"
#include "harness/analysis/hangs/diagnosis.hpp"
#include "harness/analysis/recorded/traffic_text.hpp"
#include "harness/causes/catalogue.hpp"
#include "harness/run/watch/job_environment.hpp"
#include "harness/run/watch/other_watches.hpp"
#include "harness/run/watch/stall_detector.hpp"
#include "harness/run/watch/watch.hpp"
#include "harness/run/watch/watch_reporter.hpp"
#include "harness/system/errors.hpp"
#include "harness/system/files.hpp"
#include "harness/system/watched_job.hpp"

namespace ncclstress {
namespace {

constexpr double kSecondsBetweenSteps = 0.25;

// A rank that is busy or stopped may come back, and a slow call may still finish.
Findings while_job_can_resume(Findings findings) {
  for (Finding& finding : findings) {
    if (finding.severity == Severity::fault && !hangs::is_wrong_call(finding) &&
        cause_of(finding) != Cause::rank_dead)
      finding.severity = Severity::warning;
  }
  return findings;
}

// Variables that make no sense to us must not keep the job from running.
std::optional<Launcher> launcher_of_watch(const JoinOptions& flags) {
  try {
    return find_launcher(flags, JoinPurpose::watch);
  } catch (const UsageError& error) {
    if (flags.address || flags.tasks || flags.task) throw;
    print_warnings({fmt::format("this `watch` will not join any other: {}", error.what())});
    return std::nullopt;
  }
}

class JobWatch {
 public:
  JobWatch(const WatchOptions& options, bool json, std::optional<Launcher> launcher)
      : options_(options),
        launcher_(std::move(launcher)),
        folder_(options.folder),
        reporter_(standard_error(), json, &folder_) {}

  // Returns the job's exit status, or nothing if --kill-after has ended it.
  std::optional<int> run(const std::vector<std::string>& command) {
    start(command);
    // The sockets are made only now, so that the job cannot inherit one.
    if (launcher_) guarded([this] { others_.emplace(*launcher_); });
    std::optional<int> status;
    for (double stepped_at = 0; !(status = job_->poll()) && !must_end_job();) {
      if (now() - stepped_at < kSecondsBetweenSteps) continue;
      stepped_at = now();
      guarded([this] { step(); });
    }
    guarded([this] { await_joined_diagnosis(); });
    if (!status) {
      reporter_.say(
          fmt::format("ending the job, because it has made no progress for {} (--kill-after).",
                      duration_text(detector_.seconds_without_progress())));
      job_->end();
    }
    job_->finish_output();
    if (const std::optional<std::string> error = job_->output_error())
      reporter_.say(fmt::format("some output of the job could not be written: {}.", *error));
    const bool interrupted = job_->was_signalled();
    if (detector_.stall() && status == 0)
      guarded([this] { report_resumed(detector_.seconds_without_progress()); });
    if (!detector_.stall() || status == 0) guarded([this] { tell_first_task_of_end(); });
    job_.reset();
    guarded([this] { save_traffic(); });
    guarded([&] { conclude(status, interrupted); });
    return status;
  }

  bool found_fault() const {
    return detector_.stall() && stall_findings().front().severity == Severity::fault;
  }

 private:
  const Findings& stall_findings() const {
    return joined_findings_.empty() ? detector_.stall().value().findings : joined_findings_;
  }

  void start(const std::vector<std::string>& command) {
    const JobEnvironment environment = job_environment(folder_.path());
    try {
      job_.emplace(command, environment.settings, folder_.path());
    } catch (const UsageError&) {
      folder_.remove();
      throw;
    }
    if (environment.limitation) report_limitation(*environment.limitation);
  }

  // No failure of ours may end the watch, because the job's status would be lost.
  void guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const Stopped&) {
      reporter_.say("the explanation was interrupted.");
    } catch (const std::exception& error) {
      if (!std::exchange(has_failed_, true))
        reporter_.say(fmt::format("cannot examine the job: {}", error.what()));
    }
  }

  void report_limitation(const Finding& finding) {
    if (!std::exchange(limitation_reported_, true)) reporter_.report({finding});
  }

  void step() {
    if (others_) step_with_others();
    const StallDetector::Change change = detector_.step();
    if (change == StallDetector::Change::stalled) report_stall();
    if (change == StallDetector::Change::resumed) report_resumed(detector_.stall_length_s());
    if (observer_.has_rings() && !observer_.sees_all_calls()) {
      report_limitation(
          finding_of(Cause::watch_limited, {"the job uses CUDA graphs, whose calls cannot be seen, "
                                            "so a stall inside a graph is not reported"}));
    }
  }

  void report_stall() {
    const Inspection& stall = detector_.stall().value();
    folder_.save_stall(stall);
    const std::string duration = duration_text(detector_.seconds_without_progress());
    left_to_first_task_ = others_ && others_->are_joined();
    if (!left_to_first_task_) {
      reporter_.say(fmt::format("no rank has made progress for {}.", duration));
      return report_own_findings();
    }
    others_->tell(control::JobState::stalled, stall.files);
    reporter_.say(fmt::format("no rank of this task has made progress for {}. {}", duration,
                              others_->is_first() ? "The other tasks are sending what they see."
                                                  : "Task 0 prints the diagnosis for all hosts."));
  }

  void report_own_findings() {
    if (others_) {
      reporter_.say("this diagnosis is from the ranks of this task only. " + others_->problem());
    }
    report_findings(detector_.stall().value().findings);
  }

  void report_findings(const Findings& findings) {
    reporter_.report(while_job_can_resume(findings));
    const std::optional<Inspection>& stall = detector_.stall();
    if (stall && !stall->sources.empty() && stall->progress_mark != 0)
      report_limitation(without_plugin_finding("the job's NCCL has not loaded our plugin"));
    if (!options_.kill_after_s)
      reporter_.say("the job is still running, and has not been touched.");
  }

  void step_with_others() {
    const bool were_joined = others_->are_joined();
    others_->step();
    if (!were_joined && others_->are_joined() && detector_.stall())
      others_->tell(control::JobState::stalled, detector_.stall()->files);
    if (others_->first_was_lost() && std::exchange(left_to_first_task_, false))
      report_own_findings();
    const std::optional<JoinedDiagnosis> diagnosis = others_->take_diagnosis();
    if (!diagnosis || diagnosis->findings.empty()) return;
    const Finding& found = diagnosis->findings.front();
    if (!joined_findings_.empty() && joined_findings_.front().cause == found.cause &&
        joined_findings_.front().ranks == found.ranks)
      return;
    joined_findings_ = diagnosis->findings;
    reporter_.say(fmt::format("this diagnosis is from the ranks of {}.",
                              count_text(diagnosis->hosts, "host")));
    for (const std::string& gap : diagnosis->gaps) reporter_.say(gap);
    report_findings(joined_findings_);
  }

  // It comes within a few seconds of the first report.
  void await_joined_diagnosis() {
    while (others_ && others_->has_news() && !job_->was_signalled()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(kTickSeconds));
      step_with_others();
    }
  }

  // A job that ends on one host may be the reason for a stall on the others.
  void tell_first_task_of_end() {
    if (!others_ || !others_->are_joined()) return;
    observer_.has_progressed();  // It finds the newest rings.
    others_->tell(control::JobState::ended, observer_.inspect().files);
  }

  void report_resumed(double seconds) {
    folder_.remove_stall();
    joined_findings_.clear();
    left_to_first_task_ = false;
    if (others_) others_->tell(control::JobState::running);
    reporter_.report({finding_of(
        Cause::job_resumed, {fmt::format("the job went on after {}", duration_text(seconds))})});
  }

  bool must_end_job() const {
    return options_.kill_after_s && detector_.stall() &&
           detector_.seconds_without_progress() >= *options_.kill_after_s;
  }

  void save_traffic() {
    if (rings_in(folder_.path()).empty()) return;
    try {
      const std::string path = folder_.save_traffic(recorded_traffic({folder_.path()}));
      if (folder_.has_lost_files()) return;
      reporter_.say(fmt::format("to replay the job's communication without the job, run `{}`.",
                                shell_text({"ncclstress", "--traffic", path})));
    } catch (const recorded::MissingRanks&) {
      return;  // On several hosts, `explain --write-traffic` joins their folders.
    } catch (const recorded::NoTraffic& why) {
      reporter_.say(fmt::format("there is no traffic to replay, because {}.", why.what()));
    }
  }

  void conclude(std::optional<int> status, bool interrupted) {
    const bool ended_in_stall =
        detector_.stall() && status != 0 && (!status || !is_idle(*detector_.stall()));
    if (!ended_in_stall) folder_.remove_stall();
    folder_.save_end(status.value_or(1));
    if (ended_in_stall && left_to_first_task_ && !others_->is_first()) {
      reporter_.say("the job ended in a stall. The output of task 0 has the diagnosis.");
    } else if (ended_in_stall) {
      const Findings& findings = stall_findings();
      if (findings.front().severity != while_job_can_resume(findings).front().severity)
        reporter_.record(findings);
      reporter_.say(fmt::format("the job ended in a stall: [{}] {}", findings.front().cause,
                                findings.front().evidence.front()));
    } else if (!folder_.has_lost_files()) {
      explain_ending(status != 0 && !interrupted);
    }
    if (folder_.has_lost_files())
      reporter_.say(fmt::format("some files in {} could not be written.", folder_.path().string()));
    if (status != 0)
      reporter_.say(
          fmt::format("to see this again, or to join the folders of several hosts, run `{}`.",
                      shell_text({"ncclstress", "explain", folder_.parent()})));
  }

  void explain_ending(bool job_has_failed) {
    std::vector<std::string> paths;
    for (const auto& path : list_folder(folder_.path())) {
      const bool wanted = path.extension() == ring::kFileEnding || path.filename() == "end.json" ||
                          (path.extension() == ".log" && job_has_failed);
      if (wanted) paths.push_back(path);
    }
    std::optional<Findings> of_all_hosts;
    if (!job_has_failed && others_ && others_->are_joined() && others_->is_first())
      of_all_hosts = others_->findings_at_end();
    Findings findings = of_all_hosts ? *of_all_hosts : explain_files(paths).findings;
    if (!job_has_failed) {
      std::erase_if(findings, [](const Finding& each) {
        return cause_of(each) != Cause::late_rank && !hangs::is_wrong_call(each);
      });
    }
    if (job_has_failed) reporter_.say("the job has failed. Its output and its calls show this:");
    reporter_.report(findings);
  }

  const WatchOptions& options_;
  std::optional<Launcher> launcher_;
  WatchFolder folder_;
  WatchReporter reporter_;
  std::optional<WatchedJob> job_;
  JobObserver observer_{{.ring_folder = folder_.path(),
                         .processes = [this] { return job_->processes(); },
                         .output_bytes = [this] { return job_->output_bytes(); },
                         .wait = [this] { job_->poll(); },
                         .tasks = launcher_ ? launcher_->tasks : 1},
                        options_.stall_s / 4};
  StallDetector detector_{observer_, options_.stall_s};
  std::optional<OtherWatches> others_;
  Findings joined_findings_;  // on the first task, the diagnosis of the present stall
  bool left_to_first_task_ = false;
  bool limitation_reported_ = false;
  bool has_failed_ = false;
};

}  // namespace

Verdict watch_new_job(RunContext& context, const WatchOptions& options,
                      const std::vector<std::string>& command) {
  JobWatch watch(options, context.options().json, launcher_of_watch(context.options().join));
  if (const std::optional<int> status = watch.run(command)) context.pass_status_on(*status);
  return watch.found_fault() ? Verdict::fail : Verdict::inconclusive;
}

}  // namespace ncclstress
