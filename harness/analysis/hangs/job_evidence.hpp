// Collects the traces of one job from its files: rings, snapshots, dumps and RAS reports.
#pragma once

#include "harness/analysis/hangs/flight_recorder.hpp"
#include "harness/analysis/hangs/ras_report.hpp"
#include "harness/analysis/hangs/rings.hpp"
#include "harness/analysis/hangs/snapshot.hpp"
#include "results/records.hpp"

namespace ncclstress::hangs {

constexpr std::size_t kLargestTraceBytes = std::size_t{128} << 20;

// Tells from the start of a file whether `JobEvidence` reads it.
bool is_trace(std::string_view start);

class JobEvidence {
 public:
  // A damaged file is left out with a warning. Throws std::length_error for one that has too many
  // values or is nested too deep.
  void add(const std::string& path, std::string_view bytes);

  // A number that is the same for two looks at a job only if it has made no call between them.
  std::uint64_t progress_mark() const { return progress_mark_; }

  // Empty if there is nothing to go on. It is `none` if `watch` saw the job end well. Call it once.
  Findings findings();

  // The highest exit status, if `watch` saw the job fail without a stall.
  std::optional<int> failed_status() const;

  std::vector<std::string> warnings;

 private:
  void parse(const std::string& path, std::string_view bytes);
  void add_report(RasReport report);
  JobTrace joined_trace();

  std::vector<ProcessRing> rings_;
  FlightRecorderDumps dumps_;
  std::optional<RasReport> ras_;
  std::vector<Snapshot> stalls_;
  std::vector<int> exit_statuses_;
  std::uint64_t progress_mark_ = 0;
};

}  // namespace ncclstress::hangs
