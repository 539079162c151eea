#include "bench/workloads/training/partition.hpp"

#include <gmock/gmock.h>

namespace ncclstress::bench {
namespace {

using testing::ElementsAre;

Counts chunks(std::size_t count, std::uint64_t size, std::uint64_t last = 0) {
  Counts all(count, size);
  if (last != 0) all.push_back(last);
  return all;
}

Counts sizes_of(const std::vector<Bucket>& buckets) {
  Counts sizes;
  for (const Bucket& bucket : buckets) sizes.push_back(bucket.size);
  return sizes;
}

TEST(Partition, ChunksAreThoseOfPyTorch) {
  EXPECT_EQ(chunk_sizes(16, 10), chunks(8, 2));
  EXPECT_EQ(chunk_sizes(20, 10), chunks(10, 2));
  EXPECT_EQ(chunk_sizes(11, 10), chunks(5, 2, 1));
  EXPECT_EQ(chunk_sizes(1, 4), chunks(1, 1));
  EXPECT_EQ(chunk_sizes(7, 4), chunks(3, 2, 1));
  EXPECT_EQ(chunk_sizes(9, 4), chunks(3, 3));
  EXPECT_EQ(chunk_sizes(33, 8), chunks(6, 5, 3));
  EXPECT_EQ(chunk_sizes(100, 8), chunks(7, 13, 9));
  EXPECT_EQ(chunk_sizes(17, 16), chunks(8, 2, 1));
}

TEST(Partition, BroadcastAndReduceCoalesceDifferently) {
  const Counts sizes{4, 4, 4, 4, 16, 1, 1};
  EXPECT_THAT(sizes_of(buckets_reaching(sizes, 10, 10)), ElementsAre(12, 20, 2));
  EXPECT_THAT(sizes_of(buckets_within(sizes, 10)), ElementsAre(8, 8, 16, 2));
  EXPECT_THAT(sizes_of(buckets_reaching(sizes, 1, 25)), ElementsAre(4, 28, 2));
}

}  // namespace
}  // namespace ncclstress::bench
