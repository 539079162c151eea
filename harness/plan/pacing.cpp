#include "harness/plan/pacing.hpp"

#include <algorithm>
#include <cmath>

#include "common/text.hpp"

namespace ncclstress {
namespace {

constexpr double kCoarseLimitSeconds = 2;
constexpr double kFineLimitSeconds = 0.15;

}  // namespace

bool Pacing::continues_series(const Point& point) const {
  return last_ && point.message && last_->workload == point.workload &&
         last_->message->bytes <= point.message->bytes;
}

std::optional<Skip> Pacing::reason_to_cut(const Point& point) const {
  if (point.priority == Priority::required || !continues_series(point)) return std::nullopt;
  // The cheapest operation so far is the fixed cost, and the rest grows with the size. At small
  // sizes much of that rest is latency too, so it grows more slowly.
  const double ratio =
      static_cast<double>(point.message->bytes) / static_cast<double>(last_->message->bytes);
  const double growth = point.message->bytes <= kMiB ? std::sqrt(ratio) : ratio;
  const double op_cost = least_cost_s_ + (last_cost_s_ - least_cost_s_) * growth;
  const double expected = op_cost * static_cast<double>(1 + point.min_ops);
  const double limit = point.priority == Priority::coarse ? kCoarseLimitSeconds : kFineLimitSeconds;
  if (expected <= limit + point.budget_s) return std::nullopt;
  return Skip{SkipKind::cut, "cut for time: it would take about " + duration_text(expected)};
}

void Pacing::measured(const Point& point, double op_cost_s) {
  if (!point.message) return;
  least_cost_s_ = continues_series(point) ? std::min(least_cost_s_, op_cost_s) : op_cost_s;
  last_cost_s_ = op_cost_s;
  last_ = point;
}

}  // namespace ncclstress
