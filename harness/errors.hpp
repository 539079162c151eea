// The ways a command ends early, and the exit statuses.
#pragma once

#include <stdexcept>

namespace ncclstress {

constexpr int kExitSound = 0;
constexpr int kExitFault = 1;
constexpr int kExitUsage = 2;
constexpr int kExitCannotTell = 3;
constexpr int kExitSignalBase = 128;

// Each message names the cause and the way out.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct CannotTest : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace ncclstress
