// The table that `ncclstress tune` writes for the tuner plugin. docs/tune.md has its format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ncclstress::tuner {

// It holds the table itself, and not a path. Ranks that have the same environment therefore choose
// alike, whatever their hosts have on disk.
constexpr const char* kTableVariable = "NCCL_TUNER_TABLE";
constexpr const char* kFirstWord = "v1";
constexpr const char* kLastWord = "end";
constexpr std::size_t kMostRules = 512;
constexpr int kMostChannels = 64;

// The indices are NCCL's own numbers.
inline constexpr std::array kCollectives{"broadcast", "reduce", "all_gather", "reduce_scatter",
                                         "all_reduce"};
inline constexpr std::array kAlgorithms{
    "tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"};
inline constexpr std::array kProtocols{"ll", "ll128", "simple"};

struct Choice {
  int algorithm = 0;
  int protocol = 0;
  int channels = 0;  // 0 leaves their number to NCCL

  bool operator==(const Choice&) const = default;
};

struct Rule {
  std::uint64_t ranks = 0;
  std::uint64_t hosts = 0;
  int collective = 0;
  std::uint64_t first_bytes = 0;
  std::uint64_t last_bytes = 0;
  Choice choice;
};

struct Table {
  std::array<Rule, kMostRules> rules;
  std::size_t size;
};

// Returns what is wrong with `text`, or null. After an error, `table` has no rules. The plugin
// contains this function too, so it uses only libc.
const char* read_table(const char* text, Table& table);

}  // namespace ncclstress::tuner
