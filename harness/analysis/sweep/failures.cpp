#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/describe.hpp"
#include "harness/analysis/logs/explainer.hpp"
#include "harness/analysis/sweep/findings.hpp"
#include "harness/analysis/sweep/hosts.hpp"
#include "harness/causes/resource_limits.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kExamples = 3;

// Whether P2P explains a failed case, because the same devices all work on another path.
bool works_without_p2p(const Result& failure, const Results& results) {
  const auto uses_p2p = [](const Result& r) { return contains(r.transport_used, "p2p"); };
  bool seen = false;
  for (const Result& other : results) {
    if (other.library != failure.library || other.transport_used.empty() || uses_p2p(other) ||
        !without(failure.devices, other.devices).empty()) {
      continue;
    }
    if (other.failed()) return false;
    seen = true;
  }
  return seen && uses_p2p(failure);
}

std::string advice_for_the_rest(const Result& failure) {
  const Devices others = without(failure.devices, failure.suspect_devices);
  if (others.empty()) return "";
  // A mesh or a traffic file may not fit the smaller number of ranks.
  const bool has_groups =
      failure.workload == kTrafficWorkload || (failure.message && failure.message->axis);
  return fmt::format(" Test the rest with --devices {}{}.", ranges_text(others),
                     has_groups ? ", without --mesh and --traffic" : "");
}

std::string advice_for(const Result& failure) {
  if (!failure.suspect_hosts.empty()) {
    return fmt::format("Look for Xid errors in dmesg on {}, and run `ncclstress doctor` there.",
                       hosts_text(failure.suspect_hosts));
  }
  if (failure.hosts > 1 && failure.phase != Phase::inventory) {
    return "Run `ncclstress doctor` under the same launcher: it tests which interfaces connect "
           "which hosts. --logs DIR keeps whole logs.";
  }
  if (!failure.suspect_devices.empty()) {
    return fmt::format("Look for Xid errors in dmesg and check {}.{}",
                       devices_text(failure.suspect_devices), advice_for_the_rest(failure));
  }
  if (failure.phase == Phase::inventory) {
    return "Check that nvidia-smi works, that the driver supports this build's CUDA version and "
           "that CUDA_VISIBLE_DEVICES hides no GPU; look for Xid errors in dmesg.";
  }
  return fix_for(status_cause(failure.status));
}

Finding finding_for(const Result& failure, const Results& results) {
  const bool wrong = failure.status == Status::corrupt;
  Finding finding = with_fix(finding_of(status_cause(failure.status), {}), advice_for(failure));
  if ((wrong || failure.status == Status::hang) && works_without_p2p(failure, results)) {
    finding = finding_of(wrong ? Cause::p2p_corruption : Cause::p2p_hang, {});
    finding.fix =
        "The same devices work without P2P, so try NCCL_P2P_DISABLE=1. For a lasting repair turn "
        "off PCIe ACS and the IOMMU (or boot with iommu=pt), or change the driver.";
  }
  if (wrong && !finding.fix.starts_with("Distrust"))
    finding.fix += " Distrust what this machine has computed.";
  return finding;
}

std::string evidence_of(const Result& failure) {
  std::string head = fmt::format("{}: {}", status_text(failure), failure.reason.value_or(""));
  if (!failure.suspect_hosts.empty() && !shows_lost_host(failure)) {
    head += ", on " + hosts_text(failure.suspect_hosts);
  }
  if (failure.phase == Phase::inventory) return head;
  return fmt::format(
      "{} (case {}: {}{})", head, failure.case_id, case_text(failure),
      failure.phase == Phase::collective && !failure.round ? ", " + point_text(failure) : "");
}

}  // namespace

Cause status_cause(Status status) {
  if (status == Status::corrupt) return Cause::data_corruption;
  if (status == Status::hang) return Cause::hang;
  return status == Status::crash ? Cause::crash : Cause::error;
}

std::optional<Finding> explained(const Result& failure) {
  if (shows_lost_host(failure)) return finding_of(Cause::host_lost, {});
  if (failure.status == Status::corrupt) return std::nullopt;
  Explainer explainer;
  if (failure.library.starts_with("nccl ")) {
    explainer.read("NCCL version" + failure.library.substr(failure.library.find(' ')));
  }
  for (const std::string& line : failure.log_tail) explainer.read(line);
  explainer.read(failure.reason.value_or(""));
  Finding first = explainer.findings(CauseScope::communication).front();
  if (first.severity != Severity::fault) {
    if (!shows_resource_limit(failure.reason.value_or(""), failure.log_tail)) return std::nullopt;
    return finding_of(Cause::resource_limit, {});
  }
  std::erase(first.evidence, trimmed(failure.reason.value_or("")));  // evidence_of gives it
  return first;
}

Findings failure_findings(const Results& results) {
  std::map<std::tuple<Status, std::optional<Phase>, Devices, std::string>, std::size_t> positions;
  Findings findings;
  std::vector<std::size_t> counts;
  for (const Result& result : results) {
    if (!result.failed()) continue;
    const std::optional<Finding> known = explained(result);
    const auto [entry, fresh] = positions.try_emplace(
        {result.status, result.phase, result.suspect_devices, known ? known->cause : ""},
        findings.size());
    if (fresh) {
      findings.push_back(known ? *known : finding_for(result, results));
      if (cause_of(findings.back()) != Cause::resource_limit)
        findings.back().devices = result.suspect_devices;
      counts.push_back(0);
    }
    if (++counts[entry->second] <= kExamples) {
      findings[entry->second].evidence.push_back(evidence_of(result));
    }
  }
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (counts[i] > kExamples) {
      findings[i].evidence.push_back(fmt::format("and {} more", counts[i] - kExamples));
    }
  }
  return findings;
}

bool met_resource_limit(const Result& result) {
  const std::optional<Finding> known = result.failed() ? explained(result) : std::nullopt;
  return known && cause_of(*known) == Cause::resource_limit;
}

}  // namespace ncclstress
