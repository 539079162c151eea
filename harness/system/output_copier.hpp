// Passes one output stream of a user's job on, and keeps a copy of its end. It is a process of its
// own, so that the job can go on writing if ncclstress dies. It ends when the job closes the
// stream.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string>

#include "common/descriptor.hpp"

namespace ncclstress {

// The signals that are meant for the job.
inline constexpr std::array kJobSignals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGALRM};

// It lies in memory that is shared with the copier.
struct CopierCounts {
  std::atomic<std::uint64_t> bytes;
  std::atomic<int> write_error;  // why some text could not be passed on, or 0
  std::array<std::atomic<unsigned>, NSIG> signals;
};

class OutputCopier {
 public:
  // The copy goes to NAME.log. A full one is renamed to NAME.earlier.log. Throws std::system_error.
  OutputCopier(int destination, const std::string& name);

  // What the job writes to. It is a terminal if the destination is one, so that the job buffers and
  // colours its output as it would without us.
  int input() const { return input_.get(); }
  void close_input() { input_ = Descriptor(); }

  pid_t pid() const { return pid_; }
  const CopierCounts& counts() const { return *counts_; }

 private:
  Descriptor input_;
  pid_t pid_ = 0;
  CopierCounts* counts_;
};

}  // namespace ncclstress
