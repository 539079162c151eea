#include "harness/system/watched_job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "common/clock.hpp"
#include "harness/system/errors.hpp"
#include "harness/system/inherited.hpp"
#include "harness/system/output_queue.hpp"
#include "harness/system/stop.hpp"

namespace ncclstress {
namespace {

constexpr double kSecondsToEnd = 5;
constexpr double kSecondsToDie = 10;
constexpr double kSecondsForOutput = 2;

std::array<std::atomic<unsigned>, NSIG> signals_received;

void sleep_a_tick() { ::poll(nullptr, 0, static_cast<int>(kTickSeconds * 1e3)); }

}  // namespace

WatchedJob::WatchedJob(std::vector<std::string> command, Settings settings,
                       const std::string& folder) {
  // Launchers put their ranks in sessions of their own. A subreaper still finds them as orphans.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const bool one_stream = &standard_output() == &standard_error();
  copiers_.emplace_back(STDOUT_FILENO, folder + (one_stream ? "/output" : "/stdout"));
  if (!one_stream) copiers_.emplace_back(STDERR_FILENO, folder + "/stderr");
  start(std::move(command), std::move(settings));
  for (OutputCopier& copier : copiers_) copier.close_input();
  for (const int signal : kJobSignals)
    std::signal(signal, [](int number) { ++signals_received[number]; });
  if (const int early = take_stop_signal(); early != 0) ::kill(pid_, early);
}

WatchedJob::~WatchedJob() { catch_signals(); }

void WatchedJob::start(std::vector<std::string> command, Settings settings) {
  std::vector<std::string> texts = child_environment(std::move(settings));
  const std::vector<char*> variables = pointers_to(texts);
  const std::vector<char*> arguments = pointers_to(command);
  std::array<int, 2> ends{};
  pid_ = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start the command");
  if (pid_ == 0) {
    restore_signals();
    ::dup2(copiers_.front().input(), STDOUT_FILENO);
    ::dup2(copiers_.back().input(), STDERR_FILENO);
    ::execvpe(arguments[0], arguments.data(), variables.data());
    const char error = static_cast<char>(errno);
    write_all(ends[1], {&error, 1});
    ::_exit(EXIT_FAILURE);
  }
  ::close(ends[1]);
  const Descriptor failure(ends[0]);
  if (char error = 0; ::read(failure.get(), &error, 1) == 1)
    throw UsageError(fmt::format("cannot run {}: {}.", command[0], std::strerror(error)));
}

std::optional<int> WatchedJob::poll() {
  sleep_a_tick();
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == pid_) status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    copiers_ended_ += std::ranges::count(copiers_, ended, &OutputCopier::pid);
  }
  pass_signals_on();
  return status_;
}

// A signal that the copier has got too was sent to the whole group, as Ctrl-C is. The job then has
// it already, and a second one would interrupt its clean-up.
void WatchedJob::pass_signals_on() {
  for (const int signal : kJobSignals) {
    const unsigned received = signals_received[signal];
    if (std::exchange(signals_handled_[signal], received) == received) continue;
    was_signalled_ =
        was_signalled_ || (signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGALRM);
    const std::atomic<unsigned>& to_group = copiers_.back().counts().signals[signal];
    for (int tick = 0; tick < 4 && to_group == group_signals_[signal]; ++tick) sleep_a_tick();
    const unsigned count = to_group;
    if (std::exchange(group_signals_[signal], count) == count && !status_) ::kill(pid_, signal);
  }
}

std::uint64_t WatchedJob::output_bytes() const {
  std::uint64_t bytes = 0;
  for (const OutputCopier& copier : copiers_) bytes += copier.counts().bytes;
  return bytes;
}

std::optional<std::string> WatchedJob::output_error() const {
  for (const OutputCopier& copier : copiers_) {
    if (const int error = copier.counts().write_error; error != 0) return std::strerror(error);
  }
  return std::nullopt;
}

ProcessTable WatchedJob::processes() const {
  ProcessTable family = process_family(all_processes(), ::getpid());
  family.erase(::getpid());
  for (const OutputCopier& copier : copiers_) family.erase(copier.pid());
  return family;
}

void WatchedJob::end() {
  for (const auto& [pid, status] : processes()) {
    ::kill(pid, SIGTERM);
    ::kill(pid, SIGCONT);
  }
  for (const double began = now(); now() - began < kSecondsToEnd + kSecondsToDie; poll()) {
    const ProcessTable left = processes();
    if (left.empty()) return;
    if (now() - began < kSecondsToEnd) continue;
    for (const auto& [pid, status] : left) ::kill(pid, SIGKILL);
  }
}

// A process that the job has left behind may keep the streams open. The copiers then stay with it.
void WatchedJob::finish_output() {
  for (const double began = now();
       copiers_ended_ < copiers_.size() && now() - began < kSecondsForOutput;)
    poll();
}

}  // namespace ncclstress
