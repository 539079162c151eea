#pragma once

namespace ncclstress {

// Makes SIGINT, SIGTERM and SIGHUP end the run in good order, and a closed pipe or a full file an
// error to report.
void catch_signals();

// The signal that asked us to stop, or 0.
int stop_signal();

// Thrown from a wait when that happens, or when the time for the whole command is up.
struct Stopped {
  int signal = 0;
};

}  // namespace ncclstress
