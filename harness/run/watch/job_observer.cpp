#include "harness/run/watch/job_observer.hpp"

#include <fstream>
#include <sstream>

#include "common/clock.hpp"
#include "common/lists.hpp"
#include "harness/analysis/hangs/job_evidence.hpp"
#include "harness/run/watch/flight_recorder_pipes.hpp"
#include "harness/run/watch/python_stacks.hpp"
#include "harness/run/watch/ras_client.hpp"
#include "harness/system/files.hpp"

namespace ncclstress {
namespace {

constexpr double kSecondsBetweenScans = 1;
constexpr double kSecondsBetweenScansWithRings = 5;
// A request for its stack makes a thread sleep again once or twice.
constexpr std::uint64_t kSleepsOfProgress = 4;

std::string whole_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(text).str();
}

std::map<pid_t, std::uint64_t> sleep_counts(const std::vector<pid_t>& pids) {
  std::map<pid_t, std::uint64_t> counts;
  for (const pid_t pid : pids)
    counts[pid] = std::strtoull(status_field(pid, "voluntary_ctxt_switches").c_str(), nullptr, 10);
  return counts;
}

bool has_own_code(const hangs::Stack& stack) {
  return std::ranges::any_of(stack, [](const hangs::Frame& frame) {
    return hangs::owner_of(frame.file) == hangs::CodeOwner::user;
  });
}

}  // namespace

std::vector<std::filesystem::path> rings_in(const std::string& folder) {
  std::vector<std::filesystem::path> paths = list_folder(folder);
  std::erase_if(paths, [](const auto& path) { return path.extension() != ring::kFileEnding; });
  return paths;
}

std::uint64_t JobObserver::read_ring_headers() {
  std::uint64_t activity = 0;
  ring_calls_ = 0;
  for (const auto& path : rings_in(job_.ring_folder)) {
    ring::Header header{};
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
    if (header.magic != ring::kMagic) continue;
    activity += header.activity;
    ring_calls_ += header.calls;
    has_graphs_ = has_graphs_ || header.has_graphs != 0;
    last_callers_[header.pid] = header.last_caller;
  }
  return activity;
}

void JobObserver::read_processes() {
  std::set<pid_t> ring_owners;
  for (const auto& [pid, thread] : last_callers_) ring_owners.insert(pid);
  ranks_.update(job_.processes(), ring_owners);
  processes_read_at_ = now();
  std::uint64_t ticks = 0;
  for (const auto& [pid, status] : ranks_.all())
    ticks += status.cpu_ticks + static_cast<std::uint64_t>(pid);
  if (std::exchange(cpu_ticks_, ticks) != ticks) cpu_used_at_ = now();
}

double JobObserver::idle_s() const { return now() - cpu_used_at_; }

std::vector<pid_t> JobObserver::pids_for_ras() const {
  std::vector<pid_t> all;
  for (const auto& [pid, status] : ranks_.all()) all.push_back(pid);
  return or_else(ranks_.living_ranks(), all);
}

bool JobObserver::ras_has_progressed() {
  if (now() - ras_asked_at_ < ras_interval_s_) return false;
  const std::optional<std::string> report = ask_ras(pids_for_ras(), job_.wait);
  ras_asked_at_ = now();
  if (!report || !hangs::is_ras_json(*report)) return false;
  hangs::JobEvidence evidence;
  evidence.add("RAS", *report);
  const std::uint64_t launches = evidence.progress_mark();
  return std::exchange(ras_launches_, launches).value_or(launches) != launches;
}

// Without counts of its calls, a job is taken to progress while it prints, or while all its ranks
// keep waking up. In a stalled job at least one rank sleeps or spins without end.
bool JobObserver::processes_have_progressed() {
  const std::map<pid_t, std::uint64_t> sleeps = sleep_counts(ranks_.living_ranks());
  const bool all_woke = !sleeps.empty() && std::ranges::all_of(sleeps, [this](const auto& entry) {
    return entry.second >= sleeps_[entry.first] + kSleepsOfProgress;
  });
  if (all_woke) sleeps_ = sleeps;
  const std::uint64_t bytes = job_.output_bytes();
  return std::exchange(output_bytes_, bytes) != bytes || all_woke;
}

bool JobObserver::has_progressed() {
  const std::uint64_t activity = read_ring_headers();
  bool progressed = std::exchange(activity_, activity) != activity;
  if (now() - processes_read_at_ <
      (has_rings() ? kSecondsBetweenScansWithRings : kSecondsBetweenScans))
    return progressed;
  read_processes();
  if (!has_rings()) progressed = ras_has_progressed() || progressed;
  if (!has_counts()) progressed = processes_have_progressed() || progressed;
  return progressed;
}

bool JobObserver::add_stacks(hangs::Snapshot& snapshot) const {
  std::map<pid_t, pid_t> main_threads;
  std::map<pid_t, pid_t> other_threads;
  for (const hangs::RankProcess& process : snapshot.processes) {
    if (process.state == hangs::ProcessState::stopped || process.state == hangs::ProcessState::dead)
      continue;
    main_threads[process.pid] = process.pid;
    const auto caller = last_callers_.find(process.pid);
    if (caller != last_callers_.end() && caller->second > 0 && caller->second != process.pid)
      other_threads.insert(*caller);
  }
  StacksByProcess stacks = stacks_by_signal(main_threads);
  for (const auto& [pid, stack] : stacks_by_signal(other_threads)) {
    if (has_own_code(stack)) stacks[pid] = stack;
  }
  if (stacks.empty() && job_.use_py_spy) stacks = stacks_by_py_spy(ranks_.living_ranks());
  const bool has_any = !stacks.empty();
  for (hangs::RankProcess& process : snapshot.processes) process.stack = stacks[process.pid];
  return has_any;
}

Inspection JobObserver::inspect() {
  read_processes();
  Inspection inspection;
  hangs::Snapshot snapshot = ranks_.snapshot();
  snapshot.tasks = job_.tasks;
  inspection.has_stacks = add_stacks(snapshot);
  inspection.files["processes.json"] = hangs::snapshot_text(snapshot);
  if (has_rings()) {
    for (const auto& path : rings_in(job_.ring_folder))
      inspection.files[path.filename()] = whole_file(path);
  } else {
    if (const auto report = ask_ras(pids_for_ras(), job_.wait)) {
      inspection.files["ras.txt"] = *report;
      inspection.sources.emplace_back("RAS");
    }
    for (const std::filesystem::path path : request_dumps(ranks_.living_ranks(), job_.wait)) {
      inspection.files[path.filename()] = whole_file(path);
      add_once(inspection.sources, "Flight Recorder");
    }
  }
  hangs::JobEvidence evidence;
  for (const auto& [name, bytes] : inspection.files) evidence.add(name, bytes);
  inspection.progress_mark = evidence.progress_mark();
  inspection.findings = evidence.findings();
  sleeps_ = sleep_counts(ranks_.living_ranks());
  return inspection;
}

}  // namespace ncclstress
