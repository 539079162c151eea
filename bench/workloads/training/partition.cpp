#include "bench/workloads/training/partition.hpp"

#include <algorithm>

namespace ncclstress::bench {
namespace {

// `full(buckets, size)` says whether a tensor of that size must start a new bucket.
template <class Full>
std::vector<Bucket> coalesce(const Counts& sizes, const Full& full) {
  std::vector<Bucket> buckets;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (buckets.empty() || full(buckets, sizes[i])) buckets.push_back({.first = i});
    ++buckets.back().count;
    buckets.back().size += sizes[i];
  }
  return buckets;
}

}  // namespace

Counts chunk_sizes(std::uint64_t batch, int devices) {
  const std::uint64_t chunk = (batch + devices - 1) / devices;
  Counts chunks;
  for (std::uint64_t taken = 0; taken < batch; taken += chunk) {
    chunks.push_back(std::min(chunk, batch - taken));
  }
  return chunks;
}

std::vector<Bucket> buckets_reaching(const Counts& sizes, std::uint64_t first_limit,
                                     std::uint64_t limit) {
  return coalesce(sizes, [&](const std::vector<Bucket>& buckets, std::uint64_t /*size*/) {
    return buckets.back().size >= (buckets.size() == 1 ? first_limit : limit);
  });
}

std::vector<Bucket> buckets_within(const Counts& sizes, std::uint64_t limit) {
  return coalesce(sizes, [limit](const std::vector<Bucket>& buckets, std::uint64_t size) {
    return buckets.back().size + size > limit;
  });
}

}  // namespace ncclstress::bench
