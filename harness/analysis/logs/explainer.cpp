#include "harness/analysis/logs/explainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/lists.hpp"
#include "common/text.hpp"
#include "harness/analysis/logs/culprits.hpp"
#include "harness/analysis/logs/ending.hpp"
#include "harness/analysis/logs/precedence.hpp"
#include "harness/causes/catalogue.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kMostQuotes = 5;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// Drops colours, and the zero bytes of UTF-16 and of files with holes. A log that was copied
// from a web page gets its ordinary spaces back.
void make_plain(std::string_view line, std::string& plain) {
  plain.clear();
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line.substr(i).starts_with("\x1b[")) {
      i = std::min(line.find_first_not_of("0123456789;?", i + 2), line.size());
    } else if (line.substr(i).starts_with(kNoBreakSpace)) {
      plain += ' ';
      ++i;
    } else if (line[i] != '\0') {
      plain += line[i];
    }
  }
}

Finding quoting_finding(Cause cause, const std::string& detail,
                        const std::vector<std::string>& quotes, const Evidence& log) {
  Finding finding =
      with_fix(finding_of(cause, {entry_of(cause).meaning}), fix_for(cause, log.version()));
  if (!detail.empty()) finding.evidence[0] += ": " + detail;
  for (const std::string& quote : quotes) add_once(finding.evidence, quote);
  finding.evidence.resize(std::min(finding.evidence.size(), 1 + kMostQuotes));
  return finding;
}

// " on rank 2 on birch at train.py:58", or as much of that as is known.
std::string place_text(const Finding& finding, const Incident& failure) {
  std::string text;
  if (!finding.ranks.empty()) {
    text = fmt::format(" on rank{} {}", finding.ranks.size() > 1 ? "s" : "",
                       ranges_text(finding.ranks));
  }
  if (is_local_cause(failure.cause) && !failure.hosts.empty()) {
    text += " on " + few_of({failure.hosts.begin(), failure.hosts.end()}, 3);
  }
  return finding.source ? text + " at " + *finding.source : text;
}

Finding failure_finding(const Incident& failure, const Evidence& log, CauseScope scope) {
  Finding finding = quoting_finding(failure.cause, failure.detail, failure.quotes, log);
  if (!failure.fix.empty()) finding.fix = failure.fix;
  if (scope != CauseScope::job) return finding;
  finding.ranks = ranks_at_fault(failure, log);
  finding.source = failure.source;
  const std::string place = place_text(finding, failure);
  std::string& statement = finding.evidence.front();
  if (failure.cause == Cause::application_error && !failure.name.empty()) {
    statement += ": " + failure.name + place;
    finding.fix.insert(0, fmt::format("The first failure is the {}{}. ", failure.name, place));
  } else if (!place.empty()) {
    statement += ',' + place;
  }
  if (failure.in_earlier_run()) statement += " (in an earlier run of this log)";
  if (failure.cause == Cause::job_killed && log.of(LineKind::init) && !log.of(LineKind::step)) {
    finding.fix +=
        " The log shows no work after NCCL started, so the job may have hung before that.";
  }
  return finding;
}

// Quotes what a reader would most likely take for the cause.
void add_consequence(Finding& root, const Incidents& consequences) {
  const auto misleading = std::ranges::find_if(consequences, [](const Incident& failure) {
    return contains(std::array{LineKind::cause, LineKind::timed_out, LineKind::peer_lost},
                    failure.kind);
  });
  if (misleading == consequences.end() || contains(root.evidence, misleading->quotes.front()))
    return;
  root.evidence.push_back(misleading->quotes.front() + "  (a consequence)");
}

// A log cannot show whether the job's own exception follows from a warning, so both are given.
void add_warnings(Finding& root, const Incidents& warnings, const Evidence& log) {
  if (cause_of(root) != Cause::application_error) return;
  for (const Incident& warning : warnings) {
    root.evidence.push_back(warning.quotes.front() + "  (a warning that may be related)");
    root.fix += fmt::format(" The log also warns of {}, which may have led to this error. {}",
                            entry_of(warning.cause).id, fix_for(warning.cause, log.version()));
  }
}

Finding inconclusive(const Evidence& log, const Incidents& unexplained) {
  std::vector<std::string> quotes;
  std::string next_step;
  for (std::size_t i = 0; i < rule_table().size() && next_step.empty(); ++i) {
    if (rule_table()[i].kind != LineKind::lead || !log.of_rule(i)) continue;
    next_step = std::string(rule_table()[i].text) + ' ';
    quotes = log.of_rule(i).quotes;
  }
  const MatchedLines steps = log.of(LineKind::step);
  const MatchedLines warnings = log.of(LineKind::warning);
  append(quotes, warnings.quotes);
  for (const Incident& failure : unexplained) {
    if (failure.kind != LineKind::interrupt) quotes.push_back(failure.quotes.front());
  }
  std::string detail = "it has neither an error nor finished work";
  if (steps && unexplained.empty() && warnings.always_followed_by(steps)) {
    quotes = steps.quotes;
    detail = "the job did work, and the log stops with neither an end nor an error";
    next_step = "The job may still run, hang or have been killed: ask its scheduler. ";
  } else if (!unexplained.empty() && std::ranges::all_of(unexplained, is_own_error)) {
    detail = "it has an error of the job's own code, but no sign that this error stopped the job";
    next_step = "Check the job's exit status. If the job failed, look at the quoted error first. ";
  } else if (!quotes.empty()) {
    detail = "its errors could have several causes";
  } else if (const MatchedLines init = log.of(LineKind::init)) {
    quotes = init.with(log.of(LineKind::control_c)).with(log.of(LineKind::interrupt)).quotes;
    detail = "NCCL started, and the log ends with neither progress nor an error";
    next_step = "While it hangs, py-spy dump shows where each rank waits. ";
  }
  if (log.of(LineKind::wsl)) {
    next_step +=
        "The job ran under WSL, where NCCL's support is limited: update the Windows "
        "driver and NCCL, or try native Linux. ";
  }
  Finding finding = quoting_finding(Cause::inconclusive, detail, quotes, log);
  finding.fix.insert(0, next_step);
  return finding;
}

// The log cannot show which run is meant: a script may run several experiments, one after another.
Finding several_runs(const Evidence& log) {
  const MatchedLines proof = proof_of_finish(log);
  const std::string detail =
      fmt::format("it seems to hold several runs, of which one failed and the last one {}",
                  proof ? "finished" : "shows neither an end nor an error");
  return with_fix(
      quoting_finding(Cause::inconclusive, detail, proof.quotes, log),
      "The next finding is about an earlier run. If you ask about another, give only its lines.");
}

Finding empty_log() {
  return with_fix(finding_of(Cause::inconclusive, {"the log is empty"}),
                  "Check that this is the right file, and that the job has started. Errors often "
                  "go to a second file, such as the .err file of Slurm; 2>&1 joins the two.");
}

Finding harmless_lines(const Evidence& log, const Incidents& survived,
                       const std::vector<Finding>& shown) {
  Finding finding = finding_of(Cause::harmless, {entry_of(Cause::harmless).meaning});
  const auto add = [&](const std::string& quote, const std::string& why) {
    if (std::ranges::none_of(shown,
                             [&](const Finding& f) { return contains(f.evidence, quote); })) {
      finding.evidence.push_back(quote + "  (" + why + ')');
    }
  };
  for (std::size_t i = 0; i < rule_table().size(); ++i) {
    const Rule& rule = rule_table()[i];
    if (rule.kind == LineKind::harmless && log.of_rule(i))
      add(log.of_rule(i).quotes.front(), rule.text);
  }
  for (const Incident& passed : survived) add(passed.quotes.front(), "the work went on afterwards");
  return finding;
}

}  // namespace

void Explainer::read(std::string_view line) {
  if (line.find('\x1b') != std::string_view::npos || line.find('\0') != std::string_view::npos ||
      line.find(kNoBreakSpace) != std::string_view::npos) {
    make_plain(line, plain_);
    line = plain_;
  }
  while (!line.empty()) {
    const std::size_t end = std::min(line.find('\r'), line.size());
    if (end > 0) evidence_.read(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
}

bool Explainer::has_unexplained_errors() const {
  return !diagnose_log(evidence_, CauseScope::job).unexplained.empty() ||
         !evidence_.of(LineKind::warning).always_followed_by(evidence_.of(LineKind::step));
}

std::vector<Finding> Explainer::findings(CauseScope scope) const {
  const Evidence& log = evidence_;
  if (log.is_blank && scope == CauseScope::job) return {empty_log()};
  const LogDiagnosis diagnosis = diagnose_log(log, scope);
  std::vector<Finding> findings;
  for (const Incident& fault : diagnosis.faults)
    findings.push_back(failure_finding(fault, log, scope));
  if (!findings.empty()) {
    if (scope == CauseScope::job) add_consequence(findings.front(), diagnosis.consequences);
    add_warnings(findings.front(), diagnosis.warnings, log);
    if (diagnosis.of_earlier_run && scope == CauseScope::job) {
      for (Finding& earlier : findings) earlier.severity = Severity::warning;
      findings.insert(findings.begin(), several_runs(log));
    }
  } else if (!diagnosis.unexplained.empty()) {
    findings.push_back(inconclusive(log, diagnosis.unexplained));
  } else if (diagnosis.slowdowns.empty()) {
    const MatchedLines proof = proof_of_finish(log);
    findings.push_back(proof ? quoting_finding(Cause::none, "", proof.quotes, log)
                             : inconclusive(log, {}));
  }
  for (const Incident& slowdown : diagnosis.slowdowns) {
    findings.push_back(failure_finding(slowdown, log, scope));
  }
  Finding harmless = harmless_lines(log, diagnosis.survived, findings);
  if (harmless.evidence.size() > 1) findings.push_back(std::move(harmless));
  return findings;
}

}  // namespace ncclstress
