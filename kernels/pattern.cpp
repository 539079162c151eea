#include "kernels/pattern.hpp"

#include <bit>

namespace ncclstress::kernels {
namespace {

// The lowest bit of every lane.
std::uint64_t lane_ones(const NumberFormat& format) {
  return ~0ULL / detail::lane_mask(format.bits);
}

void choose_integer_operands(Pattern& p) {
  if (p.op == ReduceOp::prod) p.idle = lane_ones(p.format);
  // Libraries disagree on the average of a negative or overflowing sum.
  if (p.op == ReduceOp::avg) p.a_random = p.b_random = ~(p.sign | p.sign >> 1);
}

void choose_float_operands(Pattern& p) {
  const std::uint64_t ones = lane_ones(p.format);
  p.exponent_unit = ones << p.format.mantissa_bits;
  p.mantissa = p.exponent_unit - ones;
  const std::uint64_t one_point_zero = (p.sign >> 1) - p.exponent_unit;

  // Exponents of 1 to 4 modulo 8: every bit varies, nothing is subnormal, and doubling is finite.
  p.a_random = p.b_random = ~(p.exponent_unit << 2);
  p.a_base = p.b_base = p.exponent_unit;
  if (p.op == ReduceOp::avg) {  // 4 to 16 in magnitude, so that dividing first cannot underflow
    p.a_random = p.sign | p.exponent_unit | p.mantissa;
    p.a_base = one_point_zero + 2 * p.exponent_unit;
  }
  if (p.op == ReduceOp::sum || p.op == ReduceOp::avg) {
    p.b_random = p.mantissa & ~ones;
    p.b_base = 0;
    p.b_from_a = ~p.b_random;
  } else if (p.op == ReduceOp::prod) {
    p.b_random = p.sign | p.exponent_unit;
    p.b_base = p.idle = one_point_zero;
  }
}

Rule result_rule(ReduceOp op, bool floating) {
  if (op == ReduceOp::sum) return floating ? Rule::float_sum : Rule::integer_sum;
  return op == ReduceOp::prod && floating ? Rule::float_product : Rule::lanewise;
}

}  // namespace

Pattern copy_pattern(std::uint64_t key, DataType type) {
  Pattern pattern;
  pattern.key = key;
  pattern.format = format_of(type);
  return pattern;
}

Pattern reduction_pattern(std::uint64_t key, DataType type, ReduceOp op, int ranks,
                          std::optional<int> rank) {
  Pattern p = copy_pattern(key, type);
  const bool floating = p.format.mantissa_bits != 0;
  p.op = op;
  p.ranks = static_cast<std::uint32_t>(ranks);
  p.rank = static_cast<std::uint32_t>(rank.value_or(0));
  p.sign = lane_ones(p.format) << (p.format.bits - 1);
  if (op == ReduceOp::min || op == ReduceOp::max) p.idle_from_b = ~0ULL;
  if (floating) {
    choose_float_operands(p);
  } else {
    choose_integer_operands(p);
  }
  p.rule = rank || ranks == 1 ? Rule::contribution : result_rule(op, floating);
  if (!rank && floating && op == ReduceOp::avg && !std::has_single_bit(p.ranks)) {
    p.tolerance = kAverageToleranceUlps;
  }
  return p;
}

Pattern poison_for(Pattern pattern) {
  pattern.flip = ~0ULL;
  return pattern;
}

}  // namespace ncclstress::kernels
