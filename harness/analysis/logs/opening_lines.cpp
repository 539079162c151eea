#include "harness/analysis/logs/opening_lines.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

#include "common/text.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kOpeningLines = 5;
constexpr std::size_t kFewestLetters = 12;
constexpr std::size_t kLongestLine = 1000;

bool is_letter(unsigned char c) { return std::isalpha(c) != 0; }

bool has_letters(std::string_view line, std::string_view letters) {
  for (const char c : line) {
    if (!is_letter(c)) continue;
    if (!letters.starts_with(c)) return false;
    letters.remove_prefix(1);
  }
  return letters.empty();
}

}  // namespace

OpeningLines::Match OpeningLines::match(std::string_view line, const Place& place) {
  line = line.substr(0, kLongestLine);
  const auto known =
      std::ranges::find_if(known_, [&](const Known& k) { return has_letters(line, k.letters); });
  if (known == known_.end()) {
    remember(line, place);
    return Match::none;
  }
  // A line that every epoch prints shows no start. A warning still does: it is not buffered, so
  // that of an earlier epoch cannot be printed after a failure.
  const bool follows_work = std::exchange(known->steps, place.steps) < place.steps;
  if (follows_work && !place.below_failure &&
      lower_case(known->letters).find("warning") == std::string::npos)
    known->follows_work = true;
  return known->follows_work ? Match::start_or_epoch : Match::start;
}

void OpeningLines::remember(std::string_view line, const Place& place) {
  if (lines_read_ == kOpeningLines) return;
  std::string letters;
  std::ranges::copy_if(line, std::back_inserter(letters), is_letter);
  if (letters.size() < kFewestLetters) return;
  ++lines_read_;
  if (place.ordinary && place.steps == 0 && !place.below_failure)
    known_.push_back({.letters = std::move(letters)});
}

}  // namespace ncclstress
