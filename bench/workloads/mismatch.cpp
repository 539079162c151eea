#include "bench/workloads/mismatch.hpp"

#include <fmt/format.h>

namespace ncclstress::bench {

std::string bits_text(std::uint64_t bits, std::size_t element_bytes) {
  return fmt::format("0x{:0{}x}", bits, 2 * element_bytes);
}

Mismatch describe_mismatch(const Rank& rank, const kernels::Region& region,
                           const kernels::Tally& tally, const std::string& buffer) {
  const std::size_t width = region.pattern.format.bits / 8;
  std::uint64_t actual = 0;
  rank.device->download(&actual,
                        {region.data + tally.slot() * region.stride + tally.offset(), width});
  return {.rank = rank.index,
          .device = rank.device_id,
          .buffer = buffer,
          .operation = region.first_operation + tally.slot(),
          .offset = tally.offset(),
          .expected = bits_text(expected_element(region, tally.slot(), tally.offset()), width),
          .actual = bits_text(actual, width),
          .wrong_elements = tally.wrong};
}

}  // namespace ncclstress::bench
