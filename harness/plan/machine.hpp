// The machine as the planner sees it.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/host/inherited.hpp"
#include "harness/plan/options.hpp"
#include "protocol/event.hpp"
#include "results/records.hpp"

namespace ncclstress {

struct Machine {
  BackendKind backend = BackendKind::gloo;
  Host host;
  std::vector<Library> libraries;
  std::vector<WorkloadTraits> workloads;
  Inherited inherited;
  std::vector<DeviceEntry> devices;
  Devices chosen;

  // Sets `devices` and `chosen`. Throws UsageError.
  void choose_devices(const Options& options);

  // The most of `among` that are on one GPU.
  int ranks_per_gpu(const Devices& among) const;
  Placement placement(const Devices& among) const;
  // What each of `among` may allocate, with room left for contexts and NCCL.
  std::uint64_t memory_per_rank(const Devices& among) const;
};

}  // namespace ncclstress
