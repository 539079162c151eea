#include "bench/runtime/pulse.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>
#include <vector>

#include "bench/runtime/compiler_watch.hpp"
#include "bench/runtime/link.hpp"
#include "common/clock.hpp"
#include "common/descriptor.hpp"

namespace ncclstress::bench::pulse {
namespace {

constexpr int kNobody = -1;

struct State {
  std::atomic<std::uint64_t> finished = 0;
  std::atomic<int> attending = kNobody;
  std::vector<std::atomic<std::uint64_t>> started;
  std::vector<std::string> last_words;  // by rank; a signal handler cannot format them
};

State& state() {
  static State& instance = *new State;  // outlives main, as the thread does
  return instance;
}

void beat(double timeout_s) {
  std::optional<CompilerWatch> watch;
  std::uint64_t finished = 0;
  double stalled_since = now();
  for (;;) {
    Heartbeat heartbeat{.finished = state().finished,
                        .started = {state().started.begin(), state().started.end()}};
    if (const int rank = state().attending; rank != kNobody) heartbeat.attending = rank;
    if (std::exchange(finished, heartbeat.finished) != heartbeat.finished) {
      stalled_since = now();
      watch.reset();
    }
    // Sampling interrupts the other threads, so a healthy worker is spared it.
    if (!watch && now() - stalled_since > timeout_s / 2) watch.emplace();
    heartbeat.compiling = CompilerWatch::has_run();
    send(heartbeat);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

void on_fatal_signal(int signal) {
  const auto rank = static_cast<std::size_t>(state().attending);
  if (::gettid() == ::getpid() && rank < state().last_words.size()) {
    write_all(kChannelFd, state().last_words[rank]);
  }
  ::raise(signal);
}

}  // namespace

void start(const Job& job) {
  state().started = std::vector<std::atomic<std::uint64_t>>(job.local_ranks.size());
  for (std::size_t rank = 0; rank < job.members.size(); ++rank) {
    state().last_words.push_back(to_line(Dying{static_cast<int>(rank)}));
  }
  struct sigaction action {};
  action.sa_handler = on_fatal_signal;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    ::sigaction(signal, &action, nullptr);
  }
  std::thread(beat, job.timeout_s).detach();
}

void finished() { ++state().finished; }

void started(std::size_t local, std::uint64_t step) {
  if (local < state().started.size()) state().started[local] = step;
}

Attending::Attending(int rank) : previous_(state().attending.exchange(rank)) {}
Attending::~Attending() { state().attending = previous_; }

}  // namespace ncclstress::bench::pulse
