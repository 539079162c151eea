// A user's job that runs as if the shell had started it. It has our input and our process group,
// and it goes on if ncclstress dies.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "harness/system/output_copier.hpp"
#include "harness/system/process_table.hpp"

namespace ncclstress {

class WatchedJob {
 public:
  // Its output is copied to files in `folder`. While this object exists, signals go to the job and
  // do not stop ncclstress. Throws UsageError if the command cannot start.
  WatchedJob(std::vector<std::string> command, Settings settings, const std::string& folder);
  WatchedJob(const WatchedJob&) = delete;
  WatchedJob& operator=(const WatchedJob&) = delete;
  ~WatchedJob();

  // Waits for a moment and passes signals on. Returns the exit status as a shell would give it,
  // once the command has ended.
  std::optional<int> poll();

  bool was_signalled() const { return was_signalled_; }
  std::uint64_t output_bytes() const;
  // Why some of its output could not be passed on.
  std::optional<std::string> output_error() const;
  ProcessTable processes() const;

  // Asks the command to end, and kills all its processes if they have not ended a moment later.
  void end();

  // Waits a bounded time until all its output has been passed on.
  void finish_output();

 private:
  void start(std::vector<std::string> command, Settings settings);
  void pass_signals_on();

  std::deque<OutputCopier> copiers_;
  std::size_t copiers_ended_ = 0;
  pid_t pid_ = 0;
  std::optional<int> status_;
  std::array<unsigned, NSIG> signals_handled_{};
  std::array<unsigned, NSIG> group_signals_{};
  bool was_signalled_ = false;
};

}  // namespace ncclstress
