#include "harness/plan/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/errors.hpp"

namespace ncclstress {
namespace {

constexpr int kUsualCpuRanks = 4;

std::map<int, int> ranks_by_ordinal(const Machine& machine, const Devices& among) {
  std::map<int, int> ranks;
  for (const int device : among) ++ranks[machine.devices.at(device).ordinal];
  return ranks;
}

}  // namespace

void Machine::choose_devices(const Options& options) {
  const bool cpu = backend == BackendKind::gloo;
  const int gpus = static_cast<int>(host.gpus.size());
  Devices all(cpu ? kUsualCpuRanks : gpus);
  std::iota(all.begin(), all.end(), 0);
  chosen = or_else(options.devices, all);
  const int highest = std::ranges::max(chosen);
  if (!cpu && highest >= gpus && !options.oversubscribe) {
    throw UsageError(fmt::format(
        "--devices {}: CUDA shows {} here ({}). Choose among them, or add --oversubscribe to share "
        "them.",
        ranges_text(chosen), count_text(gpus, "GPU"), devices_text(all)));
  }
  devices.clear();
  for (int device = 0; device < std::max(highest + 1, gpus); ++device) {
    const auto position = std::ranges::find(chosen, device);
    DeviceEntry entry{.host = host.name, .ordinal = device, .chosen = position != chosen.end()};
    if (!cpu) {
      const bool spread = entry.chosen && options.oversubscribe;
      entry.ordinal = (spread ? static_cast<int>(position - chosen.begin()) : device) % gpus;
      entry.uuid = host.gpus.at(entry.ordinal).uuid;
    }
    devices.push_back(entry);
  }
}

int Machine::ranks_per_gpu(const Devices& among) const {
  int most = 1;
  for (const auto& entry : ranks_by_ordinal(*this, among)) most = std::max(most, entry.second);
  return most;
}

Placement Machine::placement(const Devices& among) const {
  if (backend == BackendKind::gloo) return Placement::cpu;
  return ranks_per_gpu(among) > 1 ? Placement::shared_gpu : Placement::gpu;
}

std::uint64_t Machine::memory_per_rank(const Devices& among) const {
  if (backend == BackendKind::gloo) {
    return host.limits.memory_available_bytes.value_or(kGiB) / 2 / among.size();
  }
  std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
  for (const auto& [ordinal, ranks] : ranks_by_ordinal(*this, among)) {
    const Gpu& gpu = host.gpus.at(ordinal);
    const std::uint64_t share = gpu.free_bytes.value_or(gpu.memory_bytes) / 10 * 9 / ranks;
    least = std::min(least, share - std::min(kGiB, share * 3 / 4));
  }
  return least;
}

}  // namespace ncclstress
