// Tensors from a caching allocator that measures its peak, as PyTorch's does.
//
// A step is written as if one process drove every rank. A tensor of another worker's rank has a
// size but no memory, and work on it does nothing here.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "bench/runtime/session.hpp"

namespace ncclstress::bench {

enum class Use { outputs, gradients, optimizer_state, other };
constexpr auto names_of(Use /*tag*/) {
  return names("outputs", "gradients", "optimizer_state", "other");
}

struct Tensor {
  int rank = 0;
  std::uint64_t count = 0;
  Device* device = nullptr;  // null for another worker's rank
  std::shared_ptr<float> memory;

  float* data() const { return memory.get(); }
  std::byte* address() const { return reinterpret_cast<std::byte*>(data()); }
  Bytes bytes() const { return {address(), device != nullptr ? count * sizeof(float) : 0}; }
  // A view, which keeps the whole allocation alive.
  Tensor slice(std::uint64_t first, std::uint64_t length) const;
  // Runs `kernel` once for each element.
  void apply(const kernels::Elementwise& kernel) const;
  std::vector<float> download() const;
};

using Tensors = std::vector<Tensor>;

struct MemoryUse {
  std::array<std::uint64_t, names_of(Use{}).size()> bytes{};  // by Use

  std::uint64_t total() const;
};

// A pool for each local rank. It outlives its tensors.
class TensorPools {
 public:
  explicit TensorPools(Session& session) : session_(session), pools_(session.size()) {}

  Tensor make(int rank, std::uint64_t count, Use use);

  void reset_peaks();
  // Zero for another worker's rank.
  const MemoryUse& peak(int rank) const { return pools_.at(rank).peak; }
  std::uint64_t reserved(int rank) const { return pools_.at(rank).reserved; }

 private:
  struct Pool {
    std::vector<Memory> blocks;
    std::multimap<std::uint64_t, float*> idle;  // by size
    std::uint64_t reserved = 0;
    MemoryUse live;
    MemoryUse peak;
  };

  Session& session_;
  std::vector<Pool> pools_;
};

}  // namespace ncclstress::bench
