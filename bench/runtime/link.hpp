// A worker's connection to its supervisor. The worker exits when the supervisor has gone.
#pragma once

#include "protocol/command.hpp"
#include "protocol/event.hpp"

namespace ncclstress::bench {

// From any thread.
void send(const Event& event);
// From the main thread.
Command receive();

}  // namespace ncclstress::bench
