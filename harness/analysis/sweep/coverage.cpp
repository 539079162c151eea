#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/sweep/findings.hpp"
#include "harness/analysis/sweep/hosts.hpp"
#include "protocol/tuner_table.hpp"

namespace ncclstress {
namespace {

void add_skips(Findings& findings, const Results& results, SkipKind kind, Cause cause,
               const char* what) {
  Finding finding = finding_of(cause, {});
  constexpr std::size_t kReasons = 4;
  std::size_t count = 0;
  for (const Result& result : results) {
    if (result.skip_kind != kind) continue;
    ++count;
    const std::string reason = result.reason.value_or("");
    if (kind != SkipKind::cut && finding.evidence.size() < kReasons)
      add_once(finding.evidence, reason);
  }
  if (count == 0) return;
  finding.evidence.insert(finding.evidence.begin(),
                          fmt::format("{} {}", count_text(count, "point"), what));
  findings.push_back(std::move(finding));
}

void add_untested_devices(Findings& findings, const Run& run, const Results& results) {
  std::vector<bool> tested(run.devices.size());
  for (const Result& result : results) {
    if (result.status == Status::skipped) continue;
    // A training step leaves some devices idle, but they took part in the case's first collective.
    for (const int device : result.devices) tested.at(device) = true;
  }
  Devices untested;
  for (std::size_t device = 0; device < tested.size(); ++device) {
    if (run.devices[device].chosen && !tested[device]) untested.push_back(static_cast<int>(device));
  }
  if (untested.empty()) return;
  findings.push_back(
      finding_of(Cause::devices_untested, {"nothing ran on " + devices_text(untested)}, untested));
}

// Collectives use only the links of NCCL's rings, and a sweep copies between all pairs of only
// some hosts.
void add_hosts_without_copies(Findings& findings, const Run& run, const Results& results) {
  std::vector<std::string> names;
  for (const Host& host : run.hosts) names.push_back(host.name);
  for (const Result& result : results) {
    if (result.workload == "peer_copy" && result.status != Status::skipped)
      std::erase(names, run.hosts.at(run.devices.at(result.devices.at(0)).host_index).name);
  }
  if (names.empty() || names.size() == run.hosts.size()) return;
  const Finding finding = finding_of(Cause::devices_untested,
                                     {"no peer copies ran on " + hosts_text(names) +
                                      ", so only the links that NCCL chose were tested there"});
  findings.push_back(with_fix(with_severity(finding, Severity::note),
                              "Run `ncclstress --sweep` on each host by itself."));
}

void add_unreached(Findings& findings, const Results& results, Transport transport) {
  const std::string wanted(name(transport));
  const Result* example = nullptr;
  for (const Result& result : results) {
    if (result.transport != transport || result.transport_used.empty()) continue;
    if (contains(result.transport_used, wanted)) return;
    example = &result;
  }
  if (example == nullptr) return;
  const std::string used = fmt::format("{}", fmt::join(example->transport_used, "+"));
  Finding& finding = findings.emplace_back(
      finding_of(Cause::transport_not_reached,
                 {fmt::format("{} was asked for but not reached: NCCL used {}", wanted, used)}));
  if (example->placement == Placement::shared_gpu) {
    finding.fix = fmt::format(
        "These ranks share a GPU, so NCCL keeps them on {}. To test {}, give each rank its own "
        "GPU, or "
        "put all ranks on one GPU and use no topology file.",
        used, wanted);
  }
}

// The plugin says this too, but only in the log of a worker.
void add_damaged_tuner_table(Findings& findings, const Run& run) {
  const auto setting =
      std::ranges::find(run.settings, tuner::kTableVariable, &InheritedSetting::name);
  if (run.backend != BackendKind::nccl || setting == run.settings.end()) return;
  tuner::Table table{};
  const char* error = tuner::read_table(setting->value.c_str(), table);
  if (error == nullptr) return;
  findings.push_back(with_fix(
      finding_of(Cause::option_not_applied,
                 {fmt::format("{} {}, so NCCL made its own choices", setting->name, error)}),
      "Source the tuner.sh that `ncclstress tune` wrote, or correct the table."));
}

}  // namespace

Findings coverage_findings(const Run& run, const Results& results) {
  Findings findings;
  add_skips(findings, results, SkipKind::not_run, Cause::points_not_run, "did not run");
  add_untested_devices(findings, run, results);
  add_hosts_without_copies(findings, run, results);
  for (const Transport transport : {Transport::p2p, Transport::shm, Transport::socket}) {
    add_unreached(findings, results, transport);
  }
  add_skips(findings, results, SkipKind::impossible, Cause::points_impossible,
            "cannot exist on this machine and library");
  add_skips(findings, results, SkipKind::cut, Cause::sizes_cut, "cut to fit time or memory");
  return findings;
}

Findings setting_findings(const Run& run, const std::vector<std::string>& ignored_lines) {
  Findings findings = host_findings(run);
  if (!ignored_lines.empty()) {
    Finding& finding = findings.emplace_back(
        finding_of(Cause::ignored_setting, {"NCCL silently ignores or misreads these lines"}));
    append(finding.evidence, ignored_lines);
  }
  add_damaged_tuner_table(findings, run);
  Finding inherited =
      finding_of(Cause::inherited_settings, {"the default transport ran with these settings"});
  for (const InheritedSetting& setting : run.settings) {
    // NVIDIA's container images set NCCL_VERSION, which NCCL does not read.
    const bool idle = setting.name.starts_with("NCCL_DEBUG") || setting.name == "NCCL_VERSION";
    if (idle || !setting.name.starts_with(run.backend == BackendKind::nccl ? "NCCL_" : "GLOO_")) {
      continue;
    }
    inherited.evidence.push_back(
        fmt::format("{}={} ({})", setting.name, setting.value, setting.source));
  }
  if (inherited.evidence.size() > 1) findings.push_back(inherited);
  return findings;
}

Summary summarise_run(const Results& results, const Findings& findings, bool interrupted) {
  Summary summary{.verdict = Verdict::pass};
  for (const std::string_view status : names_of(Status{})) summary.counts[std::string(status)] = 0;
  for (const Result& result : results) {
    ++summary.counts[std::string(name(result.status))];
    summary.ops_verified += result.ops_verified;
  }
  const auto any = [&](Severity severity) {
    return std::ranges::find(findings, severity, &Finding::severity) != findings.end();
  };
  if (any(Severity::untested) || summary.counts["ok"] == 0) summary.verdict = Verdict::inconclusive;
  if (any(Severity::fault)) summary.verdict = Verdict::fail;
  if (interrupted) summary.verdict = Verdict::interrupted;
  return summary;
}

}  // namespace ncclstress
