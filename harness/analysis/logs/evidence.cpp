#include "harness/analysis/logs/evidence.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>

#include "common/lists.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kMostEntries = 1024;
constexpr std::size_t kMostRanks = 256;
constexpr std::size_t kLongestWord = 64;

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view text_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == std::string_view::npos ? "" : text.substr(at + marker.size());
}

std::string word_of(std::string_view text, const char* ends) {
  return std::string(text.substr(0, std::min(text.find_first_of(ends), kLongestWord)));
}

template <class Number = int>
std::optional<Number> number_after(std::string_view text, std::string_view marker) {
  const std::string_view rest = text_after(text, marker);
  Number number = 0;
  const auto parsed = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

template <class... Fields>
bool scan(std::string_view text, const RE2& pattern, Fields*... fields) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern, fields...);
}

// Null if the key is new and the map is full.
template <class Map>
typename Map::mapped_type* entry_in(Map& map, const typename Map::key_type& key) {
  return map.size() < kMostEntries || map.contains(key) ? &map[key] : nullptr;
}

std::string thread_of(std::string_view text) {
  static const RE2 pattern(R"(:(\d{1,10}:\d{1,10}) \[-?\d+\] )", RE2::Latin1);
  std::string thread;
  scan(text, pattern, &thread);
  return thread;
}

}  // namespace

MatchedLines::Span MatchedLines::in(std::size_t file) const {
  const auto found = files.find(file);
  return found == files.end() ? Span{} : found->second;
}

std::uint64_t MatchedLines::first() const {
  std::uint64_t lowest = UINT64_MAX;
  for (const auto& [file, span] : files) lowest = std::min(lowest, span.first);
  return lowest;
}

MatchedLines MatchedLines::with(const MatchedLines& other) const {
  if (!*this) return other;
  MatchedLines both = *this;
  for (const auto& [file, span] : other.files) {
    Span& joined = both.files.try_emplace(file, span).first->second;
    if (span.first < joined.first) joined.when = span.when;
    joined.first = std::min(joined.first, span.first);
    joined.last = std::max(joined.last, span.last);
    joined.steps = std::max(joined.steps, span.steps);
  }
  for (const std::string& quote : other.quotes) add_once(both.quotes, quote);
  return both;
}

bool MatchedLines::always_followed_by(const MatchedLines& later) const {
  return std::ranges::all_of(
      files, [&](const auto& own) { return later.in(own.first).last > own.second.last; });
}

bool MatchedLines::ever_followed_by(const MatchedLines& later) const {
  return std::ranges::any_of(
      files, [&](const auto& own) { return later.in(own.first).last > own.second.first; });
}

void Evidence::next_file() {
  files_.back().finish();
  files_.emplace_back(files_.size());
  restarts_.clear();
}

void Evidence::read(std::string_view line) {
  const std::size_t file = files_.size() - 1;
  if (!has_job_output(file) && !has_text(line, "NCCL ")) job_output_.insert(file);
  is_blank = is_blank && line.find_first_not_of(" \t\n") == std::string_view::npos;
  match_rules(line, matches_);
  const std::vector<Rule>& rules = rule_table();
  const auto is = [&](LineKind kind) {
    return std::ranges::any_of(matches_, [&](int rule) { return rules[rule].kind == kind; });
  };
  if (is(LineKind::search)) matches_.clear();
  files_.back().read(line, matches_);
  if (files_.back().at_source_text()) return;
  const bool harmless = is(LineKind::harmless);
  for (const std::size_t rule : matches_) {
    const LineKind kind = rules[rule].kind;
    if (harmless && (kind == LineKind::warning || kind == LineKind::plugin_warning)) continue;
    // These are of interest where the log ends.
    if (kind == LineKind::last_words || kind == LineKind::finished) by_rule_[rule].quotes.clear();
    note(by_rule_[rule], {line, rule});
    read_details({line, rule});
  }
}

MatchedLines Evidence::of(LineKind kind) const {
  std::vector<MatchedLines> seen;
  for (std::size_t rule = 0; rule < by_rule_.size(); ++rule) {
    if (rule_table()[rule].kind == kind && by_rule_[rule]) seen.push_back(by_rule_[rule]);
  }
  std::ranges::stable_sort(seen, {}, &MatchedLines::first);
  MatchedLines all;
  for (const MatchedLines& matched : seen) all = all.with(matched);
  return all;
}

void Evidence::note(MatchedLines& matched, const Line& line, std::size_t quotes) const {
  if (matched.quotes.size() < quotes) matched.quotes.push_back(excerpt(line.text, line.rule));
  const LogTimeline& timeline = files_.back().timeline();
  const LogMoment& now = timeline.now();
  MatchedLines::Span& span =
      matched.files.try_emplace(now.file, MatchedLines::Span{.first = now.line, .when = now})
          .first->second;
  span.last = now.line;
  span.steps = timeline.steps();
}

void Evidence::read_details(const Line& line) {
  static const RE2 batch_size(R"((?i)\bbatch[-_ ]?size['"]?[ =:]+(\d{1,9}))", RE2::Latin1);
  static const RE2 count_after(R"((?i)(?:device_count(?:\(\))?|_gpus?)[ =:]+(\d{1,4}))",
                               RE2::Latin1);
  static const RE2 count_before(R"((?i)\b(\d{1,4}) GPUs)", RE2::Latin1);
  static const RE2 row(R"(\b(\d{1,2}), \d+ %, )", RE2::Latin1);
  const std::string_view text = line.text;
  switch (rule_table()[line.rule].kind) {
    case LineKind::version:
      return read_version(line);
    case LineKind::interfaces:
      return read_interfaces(text);
    case LineKind::connect_failure:
      return read_connect(line);
    case LineKind::cuda_failure:
      return read_cuda_failure(line);
    case LineKind::call_trail:
      return read_call_trail(line);
    case LineKind::timeout:
      return read_timeout(line);
    case LineKind::init:
      return read_init(text);
    case LineKind::counter:
      return read_counter(line);
    case LineKind::node_count:
      nodes = std::max(nodes, 2);
      return;
    case LineKind::batch:
      if (batch == 0) scan(text, batch_size, &batch);
      return;
    case LineKind::gpu_count:
      if (gpus_stated == 0 && !scan(text, count_after, &gpus_stated)) {
        scan(text, count_before, &gpus_stated);
      }
      return;
    case LineKind::gpu_row:
      if (int index = 0; scan(text, row, &index)) gpus_listed = std::max(gpus_listed, index + 1);
      return;
    default:
      return;
  }
}

void Evidence::read_version(const Line& line) {
  const std::string_view digits = text_after(text_after(line.text, "NCCL version"), " 2");
  const int minor = number_after(digits, ".").value_or(-1);
  const int patch = number_after(text_after(digits, "."), ".").value_or(-1);
  if (minor < 0 || minor > 99 || patch < 0 || patch > 99) return;
  if (MatchedLines* seen = entry_in(versions, 20000 + minor * 100 + patch)) note(*seen, line);
}

void Evidence::read_init(std::string_view text) {
  const int size = number_after(text, " nranks ").value_or(0);
  ranks = std::max(ranks, size);
  nodes = std::max(nodes, number_after(text, " nNodes ").value_or(0));
  read_host(text);
  const std::optional<int> rank = number_after(text, " rank ");
  if (!rank || size == 0) return;
  const std::string process = author_of(text).nccl_process;
  Membership* member = process.empty() ? nullptr : entry_in(members, process);
  if (member != nullptr && size > member->size) *member = {*rank, size};
}

// "Epoch 3/3" and "iteration 500/ 500" are last steps, but "epoch 2, step 500/500" is not.
void Evidence::read_counter(const Line& line) {
  static const RE2 counter(R"((\d{1,9}) ?/ *(\d{1,9}))", RE2::Latin1);
  static const RE2 open_epoch(R"((?i)epoch\W*\d+(?:[^\d/ ]| [^/]|$))", RE2::Latin1);
  static const RE2 first_word(R"((?i)((?:epoch|step|iter|training).*))", RE2::Latin1);
  re2::StringPiece rest;
  if (!scan(line.text, first_word, &rest)) return;
  std::vector<int> totals;
  for (int done = 0, total = 0; RE2::FindAndConsume(&rest, counter, &done, &total);) {
    if (done < total / 2 && restarts_.contains(total)) restarts_[total] = true;
    if (done != total || total <= 1) return;
    totals.push_back(total);
  }
  if (totals.empty() || scan(line.text, open_epoch)) return;
  // A counter that has started again counts the steps of one epoch.
  const bool* restarted = totals.size() == 1 ? entry_in(restarts_, totals.front()) : nullptr;
  if (restarted != nullptr && *restarted) return;
  last_steps.quotes.clear();
  note(last_steps, line);
}

// NCCL starts its lines with "host:pid:thread [device] ".
void Evidence::read_host(std::string_view text) {
  if (hosts.size() > 1) return;
  text = text.substr(0, text.find("] NCCL "));
  for (const char separator : {'[', ':', ':'}) {
    const std::size_t at = text.rfind(separator);
    if (at == std::string_view::npos) return;
    text = text.substr(0, at);
  }
  const std::string host = word_of(text.substr(text.find_last_of(" \t:])>|\"") + 1), "");
  // Another process's unfinished line may be joined to the front of the name.
  const auto same = [&](const std::string& known) {
    return known.ends_with(host) || host.ends_with(known);
  };
  if (!host.empty() && std::ranges::none_of(hosts, same)) hosts.insert(host);
}

// "[0]eth0:192.0.2.3<0> [1]veth1:fe80::1%veth1<0>"
void Evidence::read_interfaces(std::string_view text) {
  read_host(text);
  text = has_text(text, "; OOB ") ? text_after(text, "; OOB ") : text_after(text, "Using ");
  for (; !text.empty(); text = text_after(text, " ")) {
    if (text.starts_with('[')) text = text_after(text, "]");
    const std::string name = word_of(text, ": ");
    if (!text.substr(name.size()).starts_with(':')) return;
    const std::string address = word_of(text.substr(name.size() + 1), "<%\\ ");
    if (std::string* known = entry_in(interfaces, address)) *known = name;
  }
}

void Evidence::read_connect(const Line& line) {
  const std::string_view text = line.text;
  const std::string_view rest =
      has_text(text, "onnect to ") ? text_after(text, "onnect to ") : text_after(text, "connect [");
  const ConnectFailure failure{
      .target = word_of(rest, "<%]\\ "),
      .blocked = has_text(text, "timed out") || has_text(text, "No route to host") ||
                 has_text(text, "unreachable") || has_text(text, "exceeded timeouts"),
      .aborted = has_text(text, "Software caused connection abort"),
      .retrying = has_text(text, "retrying")};
  if (MatchedLines* seen = entry_in(connects, failure)) note(*seen, line);
}

void Evidence::read_cuda_failure(const Line& line) {
  CudaFailure* failure = entry_in(cuda_failures, thread_of(line.text));
  if (failure == nullptr) return;
  if (!failure->lines) {
    failure->out_of_memory = has_text(line.text, "out of memory");
    failure->through_shm = has_text(line.text, "shm.cc:");
    failure->through_nvls = has_text(line.text, "nvls.cc:");
    failure->peer_not_visible =
        has_text(line.text, "p2p.cc:") && has_text(line.text, "invalid device ordinal");
    failure->in_allocator = failure->through_shm || has_text(line.text, "alloc.h:");
  }
  note(failure->lines, line);
}

void Evidence::read_call_trail(const Line& line) {
  const auto found = cuda_failures.find(thread_of(line.text));
  if (found == cuda_failures.end()) return;
  CudaFailure& failure = found->second;
  (has_text(line.text, "shm.cc:") ? failure.through_shm : failure.through_nvls) = true;
  note(failure.lines, line, 2);
}

void Evidence::read_timeout(const Line& line) {
  const std::string_view text = line.text;
  const StuckCollective stuck{
      .group = number_after(text, has_text(text, "[PG ID ") ? "[PG ID " : "[PG "),
      .sequence = number_after<std::int64_t>(text, "SeqNum="),
      .operation = word_of(text_after(text, "OpType="), ",)"),
      .elements = number_after<std::int64_t>(text, "NumelIn=")};
  Waiters* waiters = entry_in(timeouts, stuck);
  if (waiters == nullptr) return;
  note(waiters->lines, line, 2);
  const auto rank = number_after(text, "Rank ");
  if (rank && waiters->ranks.size() < kMostRanks) waiters->ranks.insert(*rank);
  const auto global = author_of(text).rank;
  if (global && waiters->global_ranks.size() < kMostRanks) waiters->global_ranks.insert(*global);
}

}  // namespace ncclstress
