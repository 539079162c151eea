// Filling and verifying memory with a pattern, sixteen bytes at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/pattern.hpp"

namespace ncclstress::kernels {

// The same piece of `slots` buffers, one for each of consecutive operations.
struct Region {
  std::byte* data = nullptr;  // the piece in the first slot; aligned to its element type
  std::uint64_t bytes = 0;
  std::uint64_t pattern_offset = 0;  // where in the pattern the piece starts, in bytes
  std::uint64_t stride = 0;          // from slot to slot; a multiple of 16
  std::uint32_t slots = 1;
  std::uint32_t tag = 0;  // tells a rank's regions apart in a Tally; below 1024
  std::uint64_t first_operation = 0;
  Pattern pattern;
};

// Wrong elements found so far, and the first: by slot, then by tag, then by offset.
struct Tally {
  unsigned long long wrong = 0;
  unsigned long long first = ~0ULL;

  std::uint32_t slot() const { return static_cast<std::uint32_t>(first >> 48); }
  std::uint32_t tag() const { return static_cast<std::uint32_t>(first >> 38) & 1023U; }
  std::uint64_t offset() const { return first & ((1ULL << 38) - 1); }

  NCCLSTRESS_PORTABLE void add(std::uint64_t slot, std::uint64_t tag, std::uint64_t offset) {
    const unsigned long long place = slot << 48 | tag << 38 | offset;
    first = place < first ? place : first;
    ++wrong;
  }
};

struct alignas(16) Chunk {
  std::uint64_t low;
  std::uint64_t high;
};

// One slot of a region.
template <Rule kRule>
class Slot {
 public:
  NCCLSTRESS_PORTABLE Slot(const Region& region, std::uint32_t slot)
      : region_(region),
        slot_(slot),
        data_(region.data + slot * region.stride),
        key_(mix(region.pattern.key + region.first_operation + slot)) {}

  // How many leading chunks can be read and written whole. The rest go element by element.
  NCCLSTRESS_PORTABLE std::uint64_t whole_chunks() const {
    const bool aligned = reinterpret_cast<std::uintptr_t>(data_) % sizeof(Chunk) == 0 &&
                         region_.pattern_offset % sizeof(std::uint64_t) == 0;
    return aligned ? region_.bytes / sizeof(Chunk) : 0;
  }

  NCCLSTRESS_PORTABLE Chunk& chunk(std::uint64_t index) const {
    return reinterpret_cast<Chunk*>(data_)[index];
  }

  NCCLSTRESS_PORTABLE Chunk expected_chunk(std::uint64_t index) const {
    const std::uint64_t word = region_.pattern_offset / 8 + 2 * index;
    return {word_at<kRule>(region_.pattern, key_, word),
            word_at<kRule>(region_.pattern, key_, word + 1)};
  }

  NCCLSTRESS_PORTABLE bool matches(std::uint64_t index, const Chunk& actual) const {
    const Chunk expected = expected_chunk(index);
    return ((expected.low ^ actual.low) | (expected.high ^ actual.high)) == 0;
  }

  NCCLSTRESS_PORTABLE std::uint64_t expected_element(std::uint64_t offset) const {
    const std::uint64_t at = region_.pattern_offset + offset;
    return word_at<kRule>(region_.pattern, key_, at / 8) >> (at % 8 * 8) &
           detail::lane_mask(region_.pattern.format.bits);
  }

  NCCLSTRESS_PORTABLE void fill_elements(std::uint64_t index) const {
    for (std::uint64_t at = index * sizeof(Chunk); at < end_of(index); at += width()) {
      const std::uint64_t value = expected_element(at);
      for (unsigned i = 0; i < width(); ++i) data_[at + i] = static_cast<std::byte>(value >> 8 * i);
    }
  }

  NCCLSTRESS_PORTABLE void verify_elements(std::uint64_t index, Tally& tally) const {
    for (std::uint64_t at = index * sizeof(Chunk); at < end_of(index); at += width()) {
      std::uint64_t actual = 0;
      for (unsigned i = 0; i < width(); ++i) {
        actual |= static_cast<std::uint64_t>(data_[at + i]) << 8 * i;
      }
      const std::uint64_t expected = expected_element(at);
      const std::uint64_t distance = actual > expected ? actual - expected : expected - actual;
      if (distance > region_.pattern.tolerance) tally.add(slot_, region_.tag, at);
    }
  }

 private:
  NCCLSTRESS_PORTABLE unsigned width() const { return region_.pattern.format.bits / 8; }
  NCCLSTRESS_PORTABLE std::uint64_t end_of(std::uint64_t index) const {
    const std::uint64_t end = (index + 1) * sizeof(Chunk);
    return end < region_.bytes ? end : region_.bytes;
  }

  const Region& region_;
  std::uint32_t slot_;
  std::byte* data_;
  std::uint64_t key_;
};

NCCLSTRESS_PORTABLE std::uint64_t chunk_count(const Region& region) {
  return (region.bytes + sizeof(Chunk) - 1) / sizeof(Chunk);
}

inline std::uint64_t expected_element(const Region& region, std::uint32_t slot,
                                      std::uint64_t offset) {
  return with_rule(region.pattern.rule, [&]<Rule kRule>() {
    return Slot<kRule>(region, slot).expected_element(offset);
  });
}

}  // namespace ncclstress::kernels
