#include "results/statistics.hpp"

#include <algorithm>
#include <numeric>

namespace ncclstress {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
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
