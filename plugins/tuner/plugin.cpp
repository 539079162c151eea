// The tuner plugin that NCCL loads into a user's job. No function here ever returns an error.
//
// All ranks of a communicator must choose alike. So a choice depends only on the table and on
// arguments that NCCL gives to all ranks alike. It never depends on a file, on the time, on whether
// a buffer is registered, or on an allocation that could fail.
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "plugins/tuner/interface.hpp"
#include "protocol/tuner_table.hpp"

namespace ncclstress::tuner {
namespace {

constexpr const char* kTunerName = "ncclstress";
constexpr int kInfoLevel = 3;
constexpr unsigned long kInitSubsystem = 1;
// NCCL makes an algorithm 1024 times as costly where it would lose precision.
constexpr float kMostCostOverCheapest = 256;

pthread_once_t once = PTHREAD_ONCE_INIT;
Table table;
bool has_reported_shape = false;

void load_table() {
  if (const char* error = read_table(std::getenv(kTableVariable), table))
    std::fprintf(stderr, "ncclstress tuner: %s %s, so NCCL makes its own choices.\n",
                 kTableVariable, error);
}

// The context of a communicator is the first rule for its shape, or null.
int init_v3(std::size_t ranks, std::size_t hosts, Logger log, void** context) {
  ::pthread_once(&once, load_table);
  *context = nullptr;
  int rules = 0;
  for (std::size_t i = 0; i < table.size; ++i) {
    Rule& rule = table.rules[i];
    if (rule.ranks == ranks && rule.hosts == hosts && rules++ == 0) *context = &rule;
  }
  if (log != nullptr)
    log(kInfoLevel, kInitSubsystem, "tuner", 0,
        "ncclstress tuner: %d rules for %zu ranks on %zu hosts", rules, ranks, hosts);
  if (rules == 0 && table.size > 0 && ranks > 1 &&
      !std::atomic_ref(has_reported_shape).exchange(true)) {
    std::fprintf(stderr,
                 "ncclstress tuner: the table has no rule for %zu ranks on %zu %s, so NCCL makes "
                 "its own choices for such groups.\n",
                 ranks, hosts, hosts == 1 ? "host" : "hosts");
  }
  return 0;
}

int init_tuner_v5(void** context, std::uint64_t /*communicator*/, std::size_t ranks,
                  std::size_t hosts, Logger log, void* /*nvlink_domains*/, void* /*constants*/) {
  return init_v3(ranks, hosts, log, context);
}

const Rule* find_rule(const Rule* first, int collective, std::size_t bytes) {
  for (const Rule* rule = first; first != nullptr && rule < table.rules.data() + table.size;
       ++rule) {
    if (rule->ranks == first->ranks && rule->hosts == first->hosts &&
        rule->collective == collective && bytes >= rule->first_bytes && bytes <= rule->last_bytes)
      return rule;
  }
  return nullptr;
}

bool is_allowed(const float* costs, int entries, float cost) {
  for (int i = 0; i < entries; ++i) {
    if (costs[i] > 0 && cost > kMostCostOverCheapest * costs[i]) return false;
  }
  return cost >= 0;
}

// The rules were measured on one call at a time.
int choose_v3(void* context, int collective, std::size_t bytes, int pipelined_calls, float* costs,
              int algorithms, int protocols, int* channels) {
  const Rule* rule = find_rule(static_cast<const Rule*>(context), collective, bytes);
  if (rule == nullptr || pipelined_calls > 1) return 0;
  const Choice& choice = rule->choice;
  if (choice.algorithm >= algorithms || choice.protocol >= protocols) return 0;
  const int entry = choice.algorithm * protocols + choice.protocol;
  if (!is_allowed(costs, algorithms * protocols, costs[entry])) return 0;
  costs[entry] = 0;
  if (choice.channels > 0) *channels = choice.channels;
  return 0;
}

int choose_v4(void* context, int collective, std::size_t bytes, int pipelined_calls, float* costs,
              int algorithms, int protocols, int /*registered*/, int* channels) {
  return choose_v3(context, collective, bytes, pipelined_calls, costs, algorithms, protocols,
                   channels);
}

int finalize_tuner(void* /*context*/) { return 0; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NCCL looks for these names
extern "C" {
PluginV3 ncclTunerPlugin_v3{kTunerName, init_v3, choose_v3, finalize_tuner};
PluginV4 ncclTunerPlugin_v4{kTunerName, init_v3, choose_v4, finalize_tuner};
PluginV5 ncclTunerPlugin_v5{kTunerName, init_tuner_v5, choose_v4, finalize_tuner};
}
// NOLINTEND(readability-identifier-naming)

}  // namespace ncclstress::tuner
