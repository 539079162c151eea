// Looks at a running job through whatever it offers: the rings of our plugin, or else RAS and
// Flight Recorder, and always /proc.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/run/watch/rank_processes.hpp"
#include "results/records.hpp"

namespace ncclstress {

// The files in which our plugin has recorded calls.
std::vector<std::filesystem::path> rings_in(const std::string& folder);

struct ObservedJob {
  std::string ring_folder;  // empty if the job was not started by `watch`
  std::function<ProcessTable()> processes;
  std::function<std::uint64_t()> output_bytes;
  std::function<void()> wait;  // waits for a moment
  bool use_py_spy = false;
  int tasks = 1;  // how many `watch` processes the job has
};

// All that was read from the job at one time.
struct Inspection {
  std::map<std::string, std::string> files;  // by name
  Findings findings;
  std::uint64_t progress_mark = 0;
  std::vector<std::string> sources;  // such as "RAS"
  bool has_stacks = false;
};

class JobObserver {
 public:
  // RAS is asked for its counts once in `ras_interval_s`.
  JobObserver(ObservedJob job, double ras_interval_s)
      : job_(std::move(job)), ras_interval_s_(ras_interval_s) {}

  // Whether the job has moved since the previous call. It is cheap, so it can be asked often.
  bool has_progressed();

  Inspection inspect();

  bool has_rings() const { return !last_callers_.empty(); }
  // Only then does a lack of progress prove that the job does not communicate.
  bool sees_all_calls() const { return has_rings() && !has_graphs_; }
  bool has_counts() const { return has_rings() || ras_launches_.has_value(); }
  std::uint64_t calls() const { return has_rings() ? ring_calls_ : ras_launches_.value_or(0); }
  // Since any process of the job last used a CPU.
  double idle_s() const;

 private:
  std::uint64_t read_ring_headers();
  void read_processes();
  bool ras_has_progressed();
  bool processes_have_progressed();
  bool add_stacks(hangs::Snapshot& snapshot) const;
  std::vector<pid_t> pids_for_ras() const;

  ObservedJob job_;
  double ras_interval_s_;
  RankProcesses ranks_;
  std::map<pid_t, pid_t> last_callers_;  // a thread for each process that has a ring
  std::uint64_t activity_ = 0;
  std::uint64_t ring_calls_ = 0;
  bool has_graphs_ = false;
  std::optional<std::uint64_t> ras_launches_;
  std::map<pid_t, std::uint64_t> sleeps_;  // of each rank's main thread, at the last progress
  std::uint64_t output_bytes_ = 0;
  std::uint64_t cpu_ticks_ = 0;
  double cpu_used_at_ = 0;
  double processes_read_at_ = 0;
  double ras_asked_at_ = 0;
};

}  // namespace ncclstress
