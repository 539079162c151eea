#include "harness/analysis/tune/outcome.hpp"

#include <fmt/format.h>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/causes/catalogue.hpp"

namespace ncclstress::tuning {
namespace {

std::vector<std::string> reasons_for_dropping(const Outcome& outcome) {
  std::vector<std::string> reasons;
  if (const std::optional<CallSize>& call = outcome.table.harmed) {
    reasons.push_back(
        fmt::format("the table was dropped, because our plugin made {} of {} slower, which has no "
                    "rule. It may have replaced another tuner",
                    call->workload(), bytes_text(call->bytes)));
  }
  for (const StepChange& step : outcome.steps) {
    if (step.change.verdict != Shift::slower) continue;
    reasons.push_back(fmt::format("{} dropped, because the whole step {} became {:.0f}% slower",
                                  step.with_plugin ? "the table was" : "the plain settings were",
                                  step.name, step.change.percent));
  }
  return reasons;
}

}  // namespace

Settings plugin_settings(const std::string& plugin, const Rules& rules) {
  return {{"NCCL_TUNER_PLUGIN", plugin}, {tuner::kTableVariable, table_variable_text(rules)}};
}

std::vector<std::string> export_lines(const Settings& settings) {
  std::vector<std::string> lines;
  for (const auto& [variable, value] : settings)
    lines.push_back(fmt::format("export {}={}", variable, shell_text({value})));
  return lines;
}

std::map<std::string, std::string> files_of(const Outcome& outcome) {
  std::map<std::string, std::string> files;
  if (const Rules& rules = outcome.table.rules; !rules.empty()) {
    files["tuner-table.txt"] = table_file_text(rules);
    files["tuner.sh"] = fmt::format(
        "# Source this in the script of the job, on every host.\n"
        "# A host without the plugin would choose differently from the others, and the job would "
        "hang.\n"
        "test -r {} || {{ echo 'The tuner plugin of ncclstress is missing on this host.' >&2; exit "
        "1; }}\n{}\n",
        shell_text({outcome.plugin}),
        listed(export_lines(plugin_settings(outcome.plugin, rules)), "\n"));
  }
  std::string& conf = files["nccl.conf"] =
      outcome.plain.restrictions.empty()
          ? "# No plain setting was faster without making some size slower.\n"
          : "# Add these lines to the nccl.conf of every host. Do not combine them with the tuner "
            "plugin.\n";
  for (const auto& [variable, value] : settings_of(outcome.plain.restrictions))
    conf += fmt::format("{}={}\n", variable, value);
  return files;
}

Finding finding_for(const Outcome& outcome) {
  const Rules& rules = outcome.table.rules;
  if (!outcome.has_gain()) {
    Finding finding = finding_of(
        Cause::defaults_best,
        {fmt::format(
            "the defaults are already best: no setting was confirmed to be faster for any of {}",
            count_text(outcome.calls, "call"))});
    append(finding.evidence, reasons_for_dropping(outcome));
    if (finding.evidence.size() == 1 && outcome.candidates > 0)
      finding.evidence.push_back(
          fmt::format("{} seemed faster at first, but not clearly so in fresh runs",
                      count_text(outcome.candidates, "setting")));
    return finding;
  }
  Finding finding = finding_of(
      Cause::tuning_found,
      {rules.empty() ? "plain settings are faster than the defaults"
                     : fmt::format("the tuner plugin is faster than the defaults for {} of {}",
                                   rules.size(), count_text(outcome.calls, "call"))});
  append(finding.evidence, reasons_for_dropping(outcome));
  for (const StepChange& step : outcome.steps) {
    if (step.change.verdict == Shift::faster || step.change.verdict == Shift::slower) continue;
    finding.evidence.push_back(fmt::format(
        "the whole step {} was not clearly faster with {}, so your job may gain nothing", step.name,
        step.with_plugin ? "the plugin" : "the plain settings"));
  }
  if (outcome.folder) finding.evidence.push_back("the settings are in " + *outcome.folder);
  return finding;
}

}  // namespace ncclstress::tuning
