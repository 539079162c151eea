// Test data for collectives: any 64-bit word of any input or result follows from a key and the
// word's index, whatever the number of ranks.
//
// In a reduction two neighbouring ranks, chosen anew for every word, hold the operands `a` and `b`
// and the rest hold a value that changes nothing. Floating-point operands are built so that the
// result needs no rounding, hence is the same in any order, while every bit still varies. A word
// holds several elements ("lanes"), which masks let us treat at once.
#pragma once

#include <cstdint>
#include <optional>

#include "common/data_type.hpp"
#include "kernels/portable.hpp"

namespace ncclstress::kernels {

// How a word is computed. Kernels are compiled once per rule.
enum class Rule { copy, contribution, integer_sum, float_sum, float_product, lanewise };

struct Pattern {
  Rule rule = Rule::copy;
  ReduceOp op = ReduceOp::sum;
  NumberFormat format;
  std::uint32_t rank = 0;
  std::uint32_t ranks = 1;
  std::uint32_t tolerance = 0;  // units in the last place
  std::uint64_t key = 0;
  std::uint64_t flip = 0;  // all ones for poison, which differs from the result in every bit

  // a = (random & a_random) + a_base; b = ((random & b_random) + b_base) | (a & b_from_a)
  std::uint64_t a_random = ~0ULL;
  std::uint64_t a_base = 0;
  std::uint64_t b_random = ~0ULL;
  std::uint64_t b_base = 0;
  std::uint64_t b_from_a = 0;
  // The other ranks hold (b & idle_from_b) | idle.
  std::uint64_t idle_from_b = 0;
  std::uint64_t idle = 0;

  std::uint64_t sign = 0;           // the top bit of every lane
  std::uint64_t mantissa = 0;       // the mantissa bits of every lane
  std::uint64_t exponent_unit = 0;  // the lowest exponent bit of every lane
};

// Only a floating-point average over a rank count that is not a power of two is rounded.
constexpr std::uint32_t kAverageToleranceUlps = 4;

// Data that is moved but not reduced.
Pattern copy_pattern(std::uint64_t key, DataType type);
// What `rank` contributes to a reduction or, without a rank, the reduction's result.
Pattern reduction_pattern(std::uint64_t key, DataType type, ReduceOp op, int ranks,
                          std::optional<int> rank);
Pattern poison_for(Pattern pattern);

namespace detail {

NCCLSTRESS_PORTABLE std::uint64_t lane_mask(unsigned bits) { return ~0ULL >> (64 - bits); }

NCCLSTRESS_PORTABLE std::uint64_t integer_sum(const Pattern& p, std::uint64_t a, std::uint64_t b) {
  return ((a & ~p.sign) + (b & ~p.sign)) ^ ((a ^ b) & p.sign);
}

// The operands share sign, exponent and last bit, so the sum lies exactly in the next binade.
NCCLSTRESS_PORTABLE std::uint64_t float_sum(const Pattern& p, std::uint64_t a, std::uint64_t b) {
  return (a & ~p.mantissa) + p.exponent_unit + (((a & p.mantissa) + (b & p.mantissa)) >> 1);
}

// Maps a lane to an unsigned number with the same order.
NCCLSTRESS_PORTABLE std::uint64_t ordered(const NumberFormat& format, std::uint64_t lane) {
  const std::uint64_t top = 1ULL << (format.bits - 1);
  if (format.mantissa_bits != 0 && (lane & top) != 0) return ~lane & lane_mask(format.bits);
  return format.is_signed ? lane ^ top : lane;
}

// A normal floating-point lane divided by `divisor`, rounded toward zero.
NCCLSTRESS_PORTABLE std::uint64_t float_quotient(unsigned mantissa_bits, std::uint64_t lane,
                                                 std::uint32_t divisor) {
  const std::uint64_t unit = 1ULL << mantissa_bits;
  const std::uint64_t significand = unit | (lane & (unit - 1));
  std::uint64_t shift = 0;
  while ((significand << shift) < unit * divisor) ++shift;
  return (lane & ~(unit - 1)) - shift * unit + ((significand << shift) / divisor - unit);
}

NCCLSTRESS_PORTABLE std::uint64_t reduce_lane(const Pattern& p, std::uint64_t a, std::uint64_t b,
                                              std::uint64_t sum) {
  if (p.op == ReduceOp::prod) return a * b;
  if (p.op != ReduceOp::avg) {
    return (ordered(p.format, a) < ordered(p.format, b)) == (p.op == ReduceOp::min) ? a : b;
  }
  return p.format.mantissa_bits == 0 ? sum / p.ranks
                                     : float_quotient(p.format.mantissa_bits, sum, p.ranks);
}

NCCLSTRESS_PORTABLE std::uint64_t lanewise(const Pattern& p, std::uint64_t a, std::uint64_t b) {
  const std::uint64_t sum = p.format.mantissa_bits == 0 ? integer_sum(p, a, b) : float_sum(p, a, b);
  const std::uint64_t mask = lane_mask(p.format.bits);
  std::uint64_t word = 0;
  for (unsigned at = 0; at < 64; at += p.format.bits) {
    word |= (reduce_lane(p, (a >> at) & mask, (b >> at) & mask, (sum >> at) & mask) & mask) << at;
  }
  return word;
}

template <Rule kRule>
NCCLSTRESS_PORTABLE std::uint64_t reduction_word(const Pattern& p, std::uint64_t first) {
  const std::uint64_t product = first * 0xaef17502108ef2d9;
  const std::uint64_t second = product ^ (product >> 32);
  const std::uint64_t a = (first & p.a_random) + p.a_base;
  const std::uint64_t b = ((second & p.b_random) + p.b_base) | (a & p.b_from_a);
  if constexpr (kRule == Rule::contribution) {
    const std::uint64_t draw = static_cast<std::uint32_t>((first >> 32) * 0x85ebca6bU + second);
    const auto holder = static_cast<std::uint32_t>((draw * p.ranks) >> 32);
    const std::uint32_t previous = (p.rank == 0 ? p.ranks : p.rank) - 1;
    if (holder == p.rank) return a;
    return holder == previous ? b : (b & p.idle_from_b) | p.idle;
  } else if constexpr (kRule == Rule::integer_sum) {
    return integer_sum(p, a, b);
  } else if constexpr (kRule == Rule::float_sum) {
    return float_sum(p, a, b);
  } else if constexpr (kRule == Rule::float_product) {  // b is 1 or 2, with either sign
    return (a + (second & p.exponent_unit)) ^ (second & p.sign);
  } else {
    return lanewise(p, a, b);
  }
}

}  // namespace detail

// Word `index` of the data that `key`, an operation's key, stands for.
template <Rule kRule>
NCCLSTRESS_PORTABLE std::uint64_t word_at(const Pattern& p, std::uint64_t key,
                                          std::uint64_t index) {
  const std::uint64_t random = mix(key + index);
  if constexpr (kRule == Rule::copy) {
    return random ^ p.flip;
  } else {
    return detail::reduction_word<kRule>(p, random) ^ p.flip;
  }
}

// Calls `body.operator()<rule>()`.
template <class Body>
auto with_rule(Rule rule, Body body) {
  switch (rule) {
    case Rule::contribution:
      return body.template operator()<Rule::contribution>();
    case Rule::integer_sum:
      return body.template operator()<Rule::integer_sum>();
    case Rule::float_sum:
      return body.template operator()<Rule::float_sum>();
    case Rule::float_product:
      return body.template operator()<Rule::float_product>();
    case Rule::lanewise:
      return body.template operator()<Rule::lanewise>();
    case Rule::copy:
      break;
  }
  return body.template operator()<Rule::copy>();
}

}  // namespace ncclstress::kernels
