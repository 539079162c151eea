// What the doctor asks of a machine, and what it learns.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "results/records.hpp"

namespace ncclstress {

// `collectives` also covers communicator init and teardown; `command` is the user's own job.
enum class Rung { device, sockets, collectives, peer_copy, data_parallel, command };
constexpr auto names_of(Rung /*tag*/) {
  return names("device", "sockets", "collectives", "peer_copy", "data_parallel", "command");
}

// One run in fresh processes.
struct Probe {
  Rung rung = Rung::collectives;
  Launch launch = Launch::thread;
  std::vector<std::uint64_t> sizes;  // ascending
  Devices devices;
  Settings settings;  // over what is inherited
  int patience = 1;   // in timeouts

  Probe on(const Devices& others) const {
    Probe probe = *this;
    probe.devices = others;
    return probe;
  }
  Probe with(const Settings& more) const {
    Probe probe = *this;
    for (const auto& [variable, value] : more) probe.settings[variable] = value;
    return probe;
  }
  bool operator==(const Probe&) const = default;
};

struct Observation {
  Status status = Status::ok;
  std::optional<Phase> phase;
  std::string reason;
  Devices suspects;            // a hint, which is tested before it is believed
  std::uint64_t bytes = 0;     // the first size that failed
  std::optional<int> laggard;  // a device that took far longer than all the others
  std::vector<std::string> paths;
  std::optional<double> busbw_GBps;
  std::vector<Finding> explained;  // the causes that its log shows

  bool failed() const { return status != Status::ok && status != Status::skipped; }
};

// A change of settings that may get round a fault.
struct Remedy {
  Settings settings;
  std::string cause;  // what it points to if it works
  bool moves_path = false;
  bool for_init = false;  // it is the first to try when start-up fails
};

// The machine as the search sees it.
struct Subject {
  Devices devices;
  std::vector<Probe> ladder;     // without devices
  std::vector<Remedy> remedies;  // the likeliest first
};

}  // namespace ncclstress
