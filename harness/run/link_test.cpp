#include "harness/run/link_test.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/describe.hpp"
#include "harness/analysis/doctor/network.hpp"
#include "harness/causes/catalogue.hpp"

namespace ncclstress {
namespace {

struct PairResults {
  std::vector<Devices> wrong;
  std::vector<Devices> right;
};

// With more devices than this, the pairs between hosts would take too many rounds.
constexpr std::size_t kMostDevicesPairedAcrossHosts = 16;

std::vector<Devices> devices_to_pair(const Machine& machine, const Devices& devices) {
  if (devices.size() <= kMostDevicesPairedAcrossHosts) return {devices};
  std::vector<Devices> hosts;
  for (const auto& [host, own] : machine.by_host(devices)) hosts.push_back(own);
  return hosts;
}

// The pairs of one round have no device in common, so they can run at the same time.
std::vector<std::vector<Case>> pair_cases(const Machine& machine, const Result& failure) {
  const Point exchange{
      .workload = "sendrecv", .message = Message{.bytes = 4 * kMiB}, .budget_s = 0.2};
  const auto library = std::ranges::find(machine.libraries, failure.library_path, &Library::path);
  std::vector<std::vector<Case>> rounds;
  for (const Devices& devices : devices_to_pair(machine, failure.devices)) {
    const auto schedule = pair_rounds({devices.begin(), devices.end()}, devices.size());
    rounds.resize(std::max(rounds.size(), schedule.size()));
    for (std::size_t round = 0; round < schedule.size(); ++round) {
      for (const auto& [first, second] : schedule[round]) {
        rounds[round].push_back(
            {.case_id = failure.case_id,
             .library = static_cast<std::size_t>(library - machine.libraries.begin()),
             .devices = {static_cast<int>(first), static_cast<int>(second)},
             .hosts = static_cast<int>(
                 machine.by_host({static_cast<int>(first), static_cast<int>(second)}).size()),
             .transport = failure.transport,
             .ifname = failure.ifname,
             .variables = failure.variables,
             .arena_bytes = 64 * kMiB,
             .points = {exchange}});
      }
    }
  }
  return rounds;
}

// These results are not recorded, because they are not part of the plan.
PairResults test_pairs(const CaseContext& context, const Result& failure) {
  Supervision supervision = context.supervision;
  supervision.log_folder.clear();  // The logs of the failed case must stay.
  PairResults pairs;
  const auto sort_pair = [&pairs](const Result& result) {
    if (result.status == Status::ok) pairs.right.push_back(result.devices);
    if (result.status == Status::corrupt) pairs.wrong.push_back(result.devices);
  };
  const CaseContext unlogged{context.options, context.machine, supervision, context.seed,
                             sort_pair};
  for (const std::vector<Case>& cases : pair_cases(context.machine, failure))
    run_cases(unlogged, cases);
  return pairs;
}

Devices devices_in(const std::vector<Devices>& pairs) {
  Devices all;
  for (const Devices& pair : pairs) append(all, pair);
  return sorted_set(all);
}

// A device that is in every failing pair, and in more than one, is the origin.
std::optional<int> common_device(const std::vector<Devices>& pairs) {
  if (pairs.size() < 2) return std::nullopt;
  for (const int device : pairs.front()) {
    if (std::ranges::all_of(pairs,
                            [device](const Devices& pair) { return contains(pair, device); }))
      return device;
  }
  return std::nullopt;
}

}  // namespace

bool may_be_damaged_in_transit(const Result& result) {
  // A training step names the replica that differs from the others, which may only be the receiver.
  const bool by_vote = result.training.has_value();
  return result.placement == Placement::gpu && result.devices.size() > 1 &&
         (by_vote || std::ranges::none_of(result.mismatches, &Mismatch::local));
}

void name_corrupting_links(const CaseContext& context, const Result& failure, Findings& findings) {
  const auto is_corruption = [](const Finding& finding) {
    return cause_of(finding) == Cause::data_corruption ||
           cause_of(finding) == Cause::p2p_corruption;
  };
  const auto first = std::ranges::find_if(findings, is_corruption);
  if (first == findings.end()) return;
  const PairResults pairs = test_pairs(context, failure);
  // If all pairs fail, the cause is something that they have in common.
  if (pairs.wrong.empty() || (pairs.right.empty() && pairs.wrong.size() > 1)) return;
  Finding finding = *first;
  std::vector<std::string> lines;
  if (const std::optional<int> origin = common_device(pairs.wrong)) {
    finding.devices = {*origin};
    lines.push_back(fmt::format(
        "data between device {} and each of {} arrives wrong, also when the two are tested alone",
        *origin, devices_text(without(devices_in(pairs.wrong), finding.devices))));
    finding.fix = fmt::format(
        "Distrust what this machine has computed. Look for Xid and PCIe errors in dmesg, and "
        "reseat device {} with its bridges, cables or riser. Replace it if the fault follows it to "
        "another slot.",
        *origin);
  } else {
    finding.devices = devices_in(pairs.wrong);
    for (const Devices& pair : sorted_set(pairs.wrong)) {
      lines.push_back(fmt::format(
          "data between device {} and device {} arrives wrong, also when the two are tested alone",
          pair[0], pair[1]));
    }
    finding.fix = corrupting_link_fix(context.machine.by_host(finding.devices).size() > 1);
  }
  lines.push_back(
      fmt::format("{} passed the same test", count_text(pairs.right.size(), "other pair")));
  finding.evidence.insert(finding.evidence.begin(), lines.begin(), lines.end());
  std::erase_if(findings, is_corruption);
  findings.insert(findings.begin(), finding);
}

}  // namespace ncclstress
