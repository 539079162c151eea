// Recognises the first lines of a log when they are printed again, as a job does that is started
// again. Numbers are ignored. Several lines are kept, because one may name a setting that changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ncclstress {

class OpeningLines {
 public:
  struct Place {
    bool ordinary = false;  // Steps, failures and tracebacks are also printed within one run.
    bool below_failure = false;
    std::uint64_t steps = 0;  // above the line
  };

  enum class Match {
    none,
    start,
    start_or_epoch,  // The line has also followed work that did not fail.
  };

  // Whether `line` is one of the first lines again.
  Match match(std::string_view line, const Place& place);

 private:
  struct Known {
    std::string letters;
    std::uint64_t steps = 0;  // above its last occurrence
    bool follows_work = false;
  };

  void remember(std::string_view line, const Place& place);

  std::vector<Known> known_;
  std::size_t lines_read_ = 0;
};

}  // namespace ncclstress
