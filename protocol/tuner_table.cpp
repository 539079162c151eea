#include "protocol/tuner_table.hpp"

#include <strings.h>

#include <cstring>

namespace ncclstress::tuner {
namespace {

// A file separates its words by white space, and a variable by colons and slashes.
class Words {
 public:
  explicit Words(const char* text) : word_(text) { advance(); }

  bool at_end() const { return length_ == 0; }

  bool take(const char* expected) {
    if (std::strlen(expected) != length_ || ::strncasecmp(word_, expected, length_) != 0)
      return false;
    advance();
    return true;
  }

  template <std::size_t Count>
  bool take_name(const std::array<const char*, Count>& names, int& index) {
    for (index = 0; index < static_cast<int>(Count); ++index) {
      if (take(names[index])) return true;
    }
    return false;
  }

  template <class Number>
  bool take_number(Number& number, std::uint64_t most) {
    constexpr std::size_t kMostDigits = 18;
    if (at_end() || length_ > kMostDigits || std::strspn(word_, "0123456789") < length_)
      return false;
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < length_; ++i) value = 10 * value + (word_[i] - '0');
    number = static_cast<Number>(value);
    advance();
    return value <= most;
  }

 private:
  void advance() {
    for (word_ += length_; *(word_ += std::strspn(word_, " \t\r\n:/")) == '#';)
      word_ += std::strcspn(word_, "\r\n");
    length_ = std::strcspn(word_, " \t\r\n:/#");
  }

  const char* word_;
  std::size_t length_ = 0;
};

bool take_rule(Words& words, Rule& rule) {
  return words.take_number(rule.ranks, UINT32_MAX) && words.take_number(rule.hosts, UINT32_MAX) &&
         words.take_name(kCollectives, rule.collective) &&
         words.take_number(rule.first_bytes, UINT64_MAX) &&
         words.take_number(rule.last_bytes, UINT64_MAX) &&
         words.take_name(kAlgorithms, rule.choice.algorithm) &&
         words.take_name(kProtocols, rule.choice.protocol) &&
         words.take_number(rule.choice.channels, kMostChannels);
}

}  // namespace

const char* read_table(const char* text, Table& table) {
  table.size = 0;
  if (text == nullptr || *text == '\0') return "is not set";
  Words words(std::strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text);
  if (!words.take(kFirstWord))
    return "does not start with v1; it must hold the table itself, and not a path";
  std::size_t size = 0;
  for (; !words.take(kLastWord); ++size) {
    if (size == kMostRules) return "has too many rules";
    if (!take_rule(words, table.rules[size]))
      return words.at_end() ? "is cut short" : "has a damaged rule";
  }
  if (!words.at_end()) return "has text after its end";
  table.size = size;
  return nullptr;
}

}  // namespace ncclstress::tuner
