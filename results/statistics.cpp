#include "results/statistics.hpp"

#include <algorithm>
#include <numeric>

namespace ncclstress {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Line fit_line(const std::vector<double>& x, const std::vector<double>& y) {
  const auto weighted_mean = [&](const auto& term) {
    double sum = 0;
    double weights = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      sum += term(i) / (y[i] * y[i]);
      weights += 1 / (y[i] * y[i]);
    }
    return sum / weights;
  };
  const double mean_x = weighted_mean([&](std::size_t i) { return x[i]; });
  const double mean_y = weighted_mean([&](std::size_t i) { return y[i]; });
  const double slope =
      weighted_mean([&](std::size_t i) { return (x[i] - mean_x) * (y[i] - mean_y); }) /
      weighted_mean([&](std::size_t i) { return (x[i] - mean_x) * (x[i] - mean_x); });
  return {mean_y - slope * mean_x, slope};
}

std::optional<Distribution> summarise(std::vector<double> samples) {
  if (samples.empty()) return std::nullopt;
  std::sort(samples.begin(), samples.end());
  const std::size_t count = samples.size();
  Distribution summary{.min = samples.front(), .max = samples.back()};
  const double total = std::accumulate(samples.begin(), samples.end(), 0.0);
  summary.mean = std::clamp(total / static_cast<double>(count), summary.min, summary.max);
  if (count >= 3) summary.p50 = median(samples);
  if (count >= 100) summary.p99 = samples[(count * 99 + 99) / 100 - 1];  // nearest rank
  return summary;
}

}  // namespace ncclstress
