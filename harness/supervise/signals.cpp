#include "harness/supervise/signals.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace ncclstress {
namespace {

std::atomic<int> caught = 0;

}  // namespace

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught = signal; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    ::sigaction(signal, &action, &before);
    if (signal == SIGHUP && before.sa_handler == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // nohup
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // if ignored, workers' exit statuses would be lost
}

int stop_signal() { return caught; }

}  // namespace ncclstress
