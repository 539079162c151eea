// Turns the lines of one file into its timeline.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "harness/analysis/logs/opening_lines.hpp"
#include "harness/analysis/logs/timeline.hpp"
#include "harness/analysis/logs/tracebacks.hpp"

namespace ncclstress {

// The worker that torchrun saw fail first on one host.
struct FirstExit {
  int rank = 0;
  int code = 0;
};

class FailureReader {
 public:
  explicit FailureReader(std::size_t file) : timeline_(file) {}

  // `matches` are the rules that the line matches.
  void read(std::string_view line, const std::vector<int>& matches);

  // Frees what only the reading needed.
  void finish() { tracebacks_ = {}; }

  const LogTimeline& timeline() const { return timeline_; }
  const std::vector<FirstExit>& first_exits() const { return first_exits_; }
  // Whether the present line is source code in a traceback, and so reports nothing.
  bool at_source_text() const { return at_source_text_; }

 private:
  class Line;

  void look_for_new_start(const Line& line, bool failed);
  void read_context(const Line& line);
  void read_first_exit(std::string_view line);
  void read_failure(const Line& line);
  bool is_misleading(const Line& line, Cause cause) const;
  void classify(const Line& line, const std::optional<Traceback>& traceback,
                Incident& failure) const;

  LogTimeline timeline_;
  TracebackReader tracebacks_;
  OpeningLines opening_lines_;
  std::vector<FirstExit> first_exits_;
  bool in_root_cause_ = false;
  std::optional<int> root_cause_rank_;
  std::uint64_t steps_before_init_ = 0;
  bool ranks_have_met_ = false;
  bool shm_was_refused_ = false;
  bool at_source_text_ = false;
};

}  // namespace ncclstress
