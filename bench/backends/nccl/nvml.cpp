#include "bench/backends/nccl/nvml.hpp"

#include <array>
#include <map>
#include <optional>

#include "bench/backends/nccl/shared_library.hpp"

namespace ncclstress::bench {
namespace {

using Handle = struct OpaqueNvmlDevice*;

// Declared here because trimmed CUDA installations have no nvml.h.
class Nvml {
 public:
  Nvml() {
    if (Function<>(library_, "nvmlInit_v2")() != 0) throw std::runtime_error("NVML does not start");
  }

  // Calls `symbol(arguments..., &value)`.
  template <class T, class... Arguments>
  std::optional<T> read(const char* symbol, Arguments... arguments) const {
    const Function<Arguments..., T*> function(library_, symbol);
    T value{};
    if (!function || function(arguments..., &value) != 0) return std::nullopt;
    return value;
  }

  template <class... Arguments>
  std::optional<std::string> read_text(const char* symbol, Arguments... arguments) const {
    const Function<Arguments..., char*, unsigned> function(library_, symbol);
    std::array<char, 96> text{};
    if (!function || function(arguments..., text.data(), text.size()) != 0) return std::nullopt;
    return text.data();
  }

 private:
  SharedLibrary library_{"libnvidia-ml.so.1"};
};

struct MemoryInfo {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

// One way, by the GPU's architecture: 20 GB/s on Pascal, 25 to Hopper, 50 on Blackwell, and 14 on
// the GA102 cards, whose links are narrower.
double nvlink_GBps(const std::string& compute_capability) {
  if (compute_capability == "8.6") return 14.0625;
  const int major = std::stoi(compute_capability);
  if (major >= 10) return 50;
  return major == 6 ? 20 : 25;
}

void read_links(const Nvml& nvml, Handle handle, Gpu& gpu) {
  // The current generation drops when the GPU idles, so it says nothing.
  const auto generation = nvml.read<int>("nvmlDeviceGetMaxPcieLinkGeneration", handle);
  const auto width = nvml.read<int>("nvmlDeviceGetCurrPcieLinkWidth", handle);
  const auto max_width = nvml.read<int>("nvmlDeviceGetMaxPcieLinkWidth", handle);
  if (generation && width && max_width) gpu.pcie = PcieLink{*generation, *width, *max_width};

  constexpr unsigned kMaxNvlinks = 36;
  for (unsigned link = 0; link < kMaxNvlinks; ++link) {
    if (const auto up = nvml.read<int>("nvmlDeviceGetNvLinkState", handle, link)) {
      gpu.nvlinks = gpu.nvlinks.value_or(0) + *up;
    }
  }
  if (gpu.nvlinks) gpu.nvlink_GBps = *gpu.nvlinks * nvlink_GBps(gpu.compute_capability);
}

void read_health(const Nvml& nvml, Handle handle, Gpu& gpu) {
  constexpr int kProhibited = 2;
  if (const auto mode = nvml.read<int>("nvmlDeviceGetComputeMode", handle)) {
    gpu.compute_mode = *mode == kProhibited ? "prohibited" : "exclusive";
    if (*mode == 0) gpu.compute_mode = "default";
  }
  constexpr int kUncorrected = 1;
  constexpr int kSinceDriverLoad = 0;
  gpu.uncorrected_ecc_errors = nvml.read<std::uint64_t>("nvmlDeviceGetTotalEccErrors", handle,
                                                        kUncorrected, kSinceDriverLoad);
  unsigned corrected_rows = 0;
  unsigned uncorrected_rows = 0;
  unsigned pending = 0;
  if (const auto failed = nvml.read<unsigned>("nvmlDeviceGetRemappedRows", handle, &corrected_rows,
                                              &uncorrected_rows, &pending)) {
    gpu.row_remap = pending != 0 ? "pending" : "none pending";
    if (*failed != 0) gpu.row_remap = "failed";
  }
}

void read_path(const Nvml& nvml, Handle from, Handle to, GpuPath& path) {
  static const std::map<int, std::string> kLevels{{0, "PIX"},  {10, "PIX"},  {20, "PXB"},
                                                  {30, "PHB"}, {40, "NODE"}, {50, "SYS"}};
  constexpr int kNvlinkCapability = 2;
  const auto level = nvml.read<int>("nvmlDeviceGetTopologyCommonAncestor", from, to);
  if (level && kLevels.contains(*level)) path.pcie_path = kLevels.at(*level);
  if (const auto status = nvml.read<int>("nvmlDeviceGetP2PStatus", from, to, kNvlinkCapability)) {
    path.nvlink = *status == 0;
  }
}

}  // namespace

void add_nvml_readings(Host& host) {
  std::optional<Nvml> nvml;
  try {
    nvml.emplace();
  } catch (const std::runtime_error&) {
    return;  // some containers have CUDA without NVML
  }
  host.driver = nvml->read_text("nvmlSystemGetDriverVersion");
  std::map<int, Handle> handles;  // NVML numbers GPUs in its own order
  for (Gpu& gpu : host.gpus) {
    const auto handle = nvml->read<Handle>("nvmlDeviceGetHandleByUUID", gpu.uuid.c_str());
    if (!handle) continue;
    handles[gpu.ordinal] = *handle;
    if (const auto memory = nvml->read<MemoryInfo>("nvmlDeviceGetMemoryInfo", *handle)) {
      gpu.free_bytes = memory->free;
    }
    gpu.vbios = nvml->read_text("nvmlDeviceGetVbiosVersion", *handle);
    read_links(*nvml, *handle, gpu);
    read_health(*nvml, *handle, gpu);
  }
  for (GpuPath& path : host.topology) {
    if (handles.contains(path.from) && handles.contains(path.to)) {
      read_path(*nvml, handles[path.from], handles[path.to], path);
    }
  }
}

}  // namespace ncclstress::bench
