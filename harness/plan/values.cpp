#include "harness/plan/values.hpp"

#include <charconv>
#include <cmath>
#include <functional>
#include <map>

#include "common/lists.hpp"
#include "common/spelling.hpp"

namespace ncclstress {
namespace {

constexpr std::uint64_t kMaxSize = 128 * kGiB;

// A number times the factor of the unit that follows it.
std::optional<double> with_unit(const std::string& text,
                                const std::map<std::string, double>& units) {
  const std::string clean = lower_case(trimmed(text));
  double number = 0;
  const auto [rest, error] = std::from_chars(clean.data(), clean.data() + clean.size(), number);
  const auto unit = units.find(trimmed(rest));
  if (error != std::errc() || unit == units.end() || !std::isfinite(number)) return std::nullopt;
  return number * unit->second;
}

double bytes_in(const std::string& text) {
  std::map<std::string, double> units{{"", 1}, {"b", 1}};
  double factor = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    factor *= kKiB;
    units[prefix] = units[prefix + "b"] = units[prefix + "ib"] = factor;
  }
  const auto bytes = with_unit(text, units);
  if (!bytes || *bytes < 1)
    throw std::invalid_argument("give a size of at least a byte, such as 8, 4K or 1G");
  return *bytes;
}

// Parses a text such as "1h30m", whose units must get smaller from left to right.
std::optional<double> sum_of_parts(std::string_view text,
                                   const std::map<std::string, double>& units) {
  double sum = 0;
  for (double last_unit = INFINITY; !text.empty();) {
    double number = 0;
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(rest - text.data());
    const std::string_view word = text.substr(0, text.find_first_of("0123456789"));
    const auto unit = units.find(trimmed(word));
    if (error != std::errc() || unit == units.end() || unit->second >= last_unit || number < 0)
      return std::nullopt;
    last_unit = unit->second;
    sum += number * last_unit;
    text.remove_prefix(word.size());
  }
  return std::isfinite(sum) ? std::optional(sum) : std::nullopt;
}

// --devices counts on each host, and --inject counts through all hosts.
int parse_device(const std::string& text, int limit = kMaxRanks) {
  return static_cast<int>(parse_integer(text, 0, limit - 1));
}

using Setter = std::function<void(Injection&, const std::string&)>;

const std::map<std::string, Setter>& injection_keys() {
  using Text = const std::string&;
  static const std::map<std::string, Setter> kKeys{
      {"device", [](Injection& f, Text v) { f.device = parse_device(v); }},
      {"peer", [](Injection& f, Text v) { f.peer = parse_device(v); }},
      {"transport", [](Injection& f, Text v) { f.transport = parse_name<Transport>(v); }},
      {"phase", [](Injection& f, Text v) { f.phase = parse_name<Phase>(v); }},
      {"site", [](Injection& f, Text v) { f.site = parse_name<Site>(v); }},
      {"after", [](Injection& f, Text v) { f.after = parse_integer(v, 0, UINT64_MAX); }},
      {"times", [](Injection& f, Text v) { f.times = parse_integer(v, 1, UINT64_MAX); }},
      {"min-bytes", [](Injection& f, Text v) { f.min_bytes = parse_size(v); }},
      {"probability", [](Injection& f, Text v) { f.probability = parse_number(v, 0, 1); }},
      {"percent", [](Injection& f, Text v) { f.percent = parse_number(v, 0, 1e6); }}};
  return kKeys;
}

void set_injection_key(Injection& fault, const std::string& key, const std::string& value) {
  const auto setter = injection_keys().find(key);
  if (setter == injection_keys().end()) {
    std::vector<std::string> keys;
    for (const auto& entry : injection_keys()) keys.push_back(entry.first);
    throw std::invalid_argument(fmt::format("'{}' is not a key.{} Choose from {}", key,
                                            did_you_mean(key, keys), fmt::join(keys, ", ")));
  }
  try {
    setter->second(fault, value);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("for {}, {}", key, error.what()));
  }
}

}  // namespace

std::uint64_t parse_integer(const std::string& text, std::uint64_t least, std::uint64_t most) {
  const std::string clean = trimmed(text);
  std::uint64_t number = 0;
  const auto [rest, error] = std::from_chars(clean.data(), clean.data() + clean.size(), number);
  if (error == std::errc() && *rest == '\0' && number >= least && number <= most) return number;
  throw std::invalid_argument(fmt::format("give a whole number from {} to {}", least, most));
}

double parse_number(const std::string& text, double least, double most) {
  const auto number = with_unit(text, {{"", 1}});
  if (number && *number >= least && *number <= most) return *number;
  throw std::invalid_argument(fmt::format("give a number from {} to {}", least, most));
}

double parse_percent(const std::string& text, double least, double most) {
  const auto percent = with_unit(text, {{"", 1}, {"%", 1}});
  if (percent && *percent >= least && *percent <= most) return *percent;
  throw std::invalid_argument(
      fmt::format("give a percentage from {} to {}, such as 3 or 2.5%", least, most));
}

std::uint64_t parse_size(const std::string& text) {
  if (bytes_in(text) > kMaxSize) {
    throw std::invalid_argument("that does not fit in memory; the limit is " +
                                bytes_text(kMaxSize));
  }
  return parse_size_up_to_limit(text);
}

std::uint64_t parse_size_up_to_limit(const std::string& text) {
  return static_cast<std::uint64_t>(std::min<double>(bytes_in(text), kMaxSize));
}

std::map<std::string, std::string> parse_assignments(const std::string& text, const char* example) {
  std::map<std::string, std::string> values;
  for (const std::string& item : split_text(text, ',')) {
    if (trimmed(item).empty()) continue;
    const std::vector<std::string> sides = split_text(item, '=');
    if (sides.size() != 2) throw std::invalid_argument(fmt::format("write it like {}", example));
    const std::string key = lower_case(trimmed(sides[0]));
    if (!values.emplace(key, sides[1]).second)
      throw std::invalid_argument(fmt::format("{:.40} is given twice", key));
  }
  if (values.empty()) throw std::invalid_argument(fmt::format("write it like {}", example));
  return values;
}

std::vector<std::uint64_t> parse_sizes(const std::string& text) {
  const std::vector<std::string> ends = split_text(text, ':');
  const bool has_other_separator =
      text.find('-', 1) != std::string::npos || text.find("..") != std::string::npos;
  if (ends.size() > 2 || has_other_separator)
    throw std::invalid_argument("a range is FIRST:LAST, such as 8:1G");
  const std::uint64_t last = parse_size(ends.back());
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t size = parse_size(ends.front()); size <= last; size *= 2)
    sizes.push_back(size);
  if (sizes.empty()) {
    throw std::invalid_argument(
        fmt::format("the range runs backwards; write {}:{}", ends[1], ends[0]));
  }
  return sizes;
}

double parse_duration(const std::string& text) {
  std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1},    {"sec", 1},   {"m", 60},
                                      {"min", 60},  {"h", 3600}, {"hr", 3600}, {"d", 86400}};
  for (const auto& [word, unit] :
       {std::pair{"second", "s"}, {"minute", "m"}, {"hour", "h"}, {"day", "d"}}) {
    units[word] = units[word + std::string("s")] = units.at(unit);
  }
  std::optional<double> seconds = with_unit(text, {{"", 1}});
  if (!seconds) seconds = sum_of_parts(lower_case(trimmed(text)), units);
  if (seconds && *seconds > 0) return *seconds;
  throw std::invalid_argument("give a time above zero, such as 500ms, 20s, 10m, 8h or 1h30m");
}

// A small b means bits, as network speeds are written, so letter case matters here.
double parse_bandwidth(const std::string& text) {
  const std::string clean = trimmed(text);
  const std::string lower = lower_case(clean);
  const bool bits = clean.ends_with("Gb/s") || clean.ends_with("Mb/s") ||
                    (lower.ends_with("bps") && !clean.ends_with("Bps"));
  const auto GBps = with_unit(
      clean,
      {{"", 1}, {"gb/s", 1}, {"gbps", 1}, {"mb/s", 1e-3}, {"mbps", 1e-3}, {"gbit/s", 0.125}});
  if (GBps && *GBps >= 0) return bits ? *GBps / 8 : *GBps;
  throw std::invalid_argument("give a bandwidth such as 300 or 300GB/s");
}

double parse_tflops(const std::string& text) {
  const auto rate = with_unit(text, {{"", 1}, {"tflop/s", 1}, {"tflops", 1}});
  if (rate && *rate > 0) return *rate;
  throw std::invalid_argument("give a rate such as 600 or 600TFLOP/s");
}

double parse_celsius(const std::string& text) {
  const auto degrees = with_unit(text, {{"", 1}, {"c", 1}, {"°c", 1}, {"°", 1}});
  if (degrees && *degrees >= 1 && *degrees <= 150) return *degrees;
  throw std::invalid_argument(
      "give a temperature from 1 to 150 degrees Celsius, such as 85 or 85C");
}

std::size_t parse_choice(const std::string& text, const std::vector<std::string>& names) {
  const auto found =
      std::ranges::find_if(names, [&](const std::string& known) { return same_name(known, text); });
  if (found != names.end()) return found - names.begin();
  const auto nearest = nearest_name(text, names);
  throw std::invalid_argument(fmt::format("{}hoose from {}",
                                          nearest ? "did you mean " + *nearest + "? C" : "c",
                                          fmt::join(names, ", ")));
}

Devices parse_devices(const std::string& text) {
  const std::vector<std::string> ends = split_text(text, '-');
  if (ends.size() > 2) throw std::invalid_argument("a range is FIRST-LAST, such as 4-7");
  const int first = parse_device(ends.front(), kMaxDevices);
  const int last = parse_device(ends.back(), kMaxDevices);
  if (last < first) {
    throw std::invalid_argument(fmt::format("the range runs backwards; write {}-{}", last, first));
  }
  Devices devices;
  for (int device = first; device <= last; ++device) devices.push_back(device);
  return devices;
}

bool parse_switch(const std::string& text) {
  const std::string word = lower_case(trimmed(text));
  if (contains(names("on", "yes", "true", "1"), word)) return true;
  if (contains(names("off", "no", "false", "0"), word)) return false;
  throw std::invalid_argument("choose from on, off");
}

Injection parse_injection(const std::string& text) {
  constexpr const char* kForm = "write KIND:device=D[,KEY=VALUE...], such as hang:device=1";
  const std::size_t colon = text.find(':');
  Injection fault{.kind = parse_name<FaultKind>(text.substr(0, colon)), .device = -1};
  if (colon == std::string::npos) throw std::invalid_argument(kForm);
  for (const std::string& pair : split_text(text.substr(colon + 1), ',')) {
    const std::vector<std::string> sides = split_text(pair, '=');
    if (sides.size() != 2) throw std::invalid_argument(kForm);
    set_injection_key(fault, lower_case(trimmed(sides[0])), sides[1]);
  }
  if (fault.device < 0) throw std::invalid_argument(kForm);
  if (fault.transport == Transport::inherited) {
    throw std::invalid_argument("for transport, choose from p2p, shm, socket");
  }
  return fault;
}

}  // namespace ncclstress
