// What is known about the ranks of a user's job: their latest calls and their processes. The rings
// of our plugin and PyTorch's Flight Recorder dumps are both read into this form.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/named_enum.hpp"
#include "harness/analysis/hangs/stacks.hpp"

namespace ncclstress::hangs {

using Ranks = std::vector<int>;

constexpr int kUnknownRank = -1;
constexpr int kMostRanks = 1 << 18;

// A file is cut short or damaged. The other files of the job can still be used.
struct DamagedTrace : std::runtime_error {
  using runtime_error::runtime_error;
};

// Stores each text once. The number 0 stands for the empty text.
class TextTable {
 public:
  std::uint32_t add(std::string_view text);
  const std::string& operator[](std::uint32_t number) const { return texts_.at(number); }

 private:
  std::vector<std::string> texts_{""};
  std::map<std::string, std::uint32_t, std::less<>> numbers_{{"", 0}};
};

enum class CallKind : std::uint8_t { collective, send, receive };
enum class CallState : std::uint8_t { unknown, unfinished, finished };

struct Call {
  std::int64_t time_ns = 0;
  std::uint64_t count = 0;  // of elements
  // The same on all ranks that take part. It is 0 for a transfer that cannot be matched.
  std::uint32_t number = 0;
  std::uint32_t group = 0;
  std::int32_t peer = kUnknownRank;  // the global rank of the peer, or the root within the group
  // These three are numbers in the text table.
  std::uint32_t function = 0;
  std::uint32_t type = 0;
  std::uint32_t source = 0;
  CallKind kind = CallKind::collective;
  CallState state = CallState::unknown;
  std::uint8_t element_bytes = 0;
  bool sizes_may_differ = false;  // between the ranks, as in an all-to-all
  bool only_copies = false;       // so that the ranks need to agree only on the bytes
  bool needs_all_ranks = false;   // No rank can finish it before all have started it.
};

struct RankGroup {
  std::string name;
  Ranks members;  // by their rank in the group, and kUnknownRank for one without a record
};

enum class ProcessState { unknown, running, sleeping, stopped, dead };
constexpr auto names_of(ProcessState /*tag*/) {
  return names("unknown", "running", "sleeping", "stopped", "dead");
}

struct RankProcess {
  std::string host;
  int pid = 0;
  int rank = kUnknownRank;
  ProcessState state = ProcessState::unknown;
  Stack stack;
  bool has_process_group = false;  // It runs the threads of one of PyTorch's process groups.
};

struct RankTrace {
  bool has_record = false;     // of its calls, even if it has made none
  std::int64_t oldest_ns = 0;  // Calls before this time have been overwritten.
  std::vector<Call> calls;     // in the order in which it made them
  RankProcess process;
};

struct JobTrace {
  std::map<int, RankTrace> ranks;  // by global rank
  std::vector<RankGroup> groups;
  TextTable texts;
  int world_size = 0;              // 0 if it is unknown
  bool has_all_processes = false;  // so that a rank without a process is not running anywhere
  bool has_graphs = false;

  // Null if there is no record of that rank's calls.
  const RankTrace* record_of(int rank) const;
};

// Sets the function and the type of a call, and all that follows from them. The names are those of
// torch.distributed, such as "all_reduce" and "float32".
void set_function(Call& call, std::string_view function, TextTable& texts);
void set_type(Call& call, std::string_view type, TextTable& texts);

// Whether two ranks that make these calls together agree with each other.
bool calls_agree(const Call& first, const Call& second);

}  // namespace ncclstress::hangs
