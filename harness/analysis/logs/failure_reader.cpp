#include "harness/analysis/logs/failure_reader.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/lists.hpp"
#include "harness/analysis/logs/exceptions.hpp"
#include "harness/analysis/logs/precedence.hpp"

namespace ncclstress {
namespace {

// A line is a failure of the first of these kinds that it matches.
constexpr std::array kFailureKinds{
    LineKind::cause,       LineKind::cancelled, LineKind::sigkill,      LineKind::terminated,
    LineKind::interrupt,   LineKind::sigbus,    LineKind::timed_out,    LineKind::no_rendezvous,
    LineKind::peer_lost,   LineKind::exit,      LineKind::crash,        LineKind::error,
    LineKind::bad_command, LineKind::exception, LineKind::odd_exception};

// An exception whose handler fails in turn is still the reason, if it is of one of these kinds.
constexpr std::array kCommunicationKinds{
    LineKind::cancelled, LineKind::sigkill,       LineKind::terminated, LineKind::interrupt,
    LineKind::timed_out, LineKind::no_rendezvous, LineKind::error};

// A date further into an ordinary line is more likely its subject than its stamp.
constexpr std::size_t kStampWithin = 96;
constexpr std::size_t kMostFirstExits = 64;

bool lacks_process_group(std::string_view line) {
  return line.find("process group has not been initialized") != std::string_view::npos;
}

}  // namespace

class FailureReader::Line {
 public:
  Line(std::string_view line, const std::vector<int>& matches) : text(line), matches_(matches) {}

  // The first rule of that kind that the line matches.
  std::optional<std::size_t> rule(LineKind kind) const {
    const auto found =
        std::ranges::find(matches_, kind, [](int index) { return rule_table()[index].kind; });
    return found == matches_.end() ? std::nullopt : std::optional<std::size_t>(*found);
  }

  std::optional<std::size_t> failure_rule() const {
    for (const LineKind kind : kFailureKinds) {
      if (const auto found = rule(kind)) return found;
    }
    return std::nullopt;
  }

  const Author& author() const {
    if (!author_) author_ = author_of(text);
    return *author_;
  }

  const std::string_view text;

 private:
  const std::vector<int>& matches_;
  mutable std::optional<Author> author_;
};

void FailureReader::read(std::string_view line, const std::vector<int>& matches) {
  const Line matched(line, matches);
  const bool failed = !matches.empty() && matched.failure_rule().has_value();
  timeline_.next_line(stamp_in(failed ? line : line.substr(0, kStampWithin)));
  at_source_text_ = false;
  look_for_new_start(matched, failed);
  if (matches.empty()) return;
  at_source_text_ = tracebacks_.is_source_text(timeline_.now().line) &&
                    !matched.rule(LineKind::frame) &&
                    (matched.rule(LineKind::source_text) || !failed);
  read_context(matched);
  if (failed && !at_source_text_) read_failure(matched);
}

void FailureReader::look_for_new_start(const Line& line, bool failed) {
  const bool in_traceback = line.rule(LineKind::traceback) || line.rule(LineKind::frame) ||
                            tracebacks_.is_source_text(timeline_.now().line);
  const OpeningLines::Match match = opening_lines_.match(
      line.text, {.ordinary = !failed && !in_traceback && !line.rule(LineKind::step),
                  .below_failure = !timeline_.failures().empty(),
                  .steps = timeline_.steps()});
  const bool typed = line.rule(LineKind::typed_launch).has_value();
  if (typed || match != OpeningLines::Match::none) timeline_.add_possible_start(typed);
  if (!timeline_.has_ended()) return;
  if (typed || match == OpeningLines::Match::start) {
    timeline_.add_launch(LaunchOf::program);
  } else if (line.rule(LineKind::prompt)) {
    timeline_.add_launch(LaunchOf::command);
  }
}

void FailureReader::read_context(const Line& line) {
  const std::uint64_t number = timeline_.now().line;
  if (line.rule(LineKind::step) && !at_source_text_) timeline_.add_step();
  if (line.rule(LineKind::step) && line.rule(LineKind::progress_bar)) timeline_.add_progress_bar();
  if (line.rule(LineKind::launch)) timeline_.add_launch(LaunchOf::host);
  if (line.rule(LineKind::job_launch)) timeline_.add_launch(LaunchOf::job);
  if (line.rule(LineKind::server_ready) && timeline_.has_ended()) timeline_.begin_run_here();
  if (line.rule(LineKind::init)) {
    ranks_have_met_ = true;
    steps_before_init_ = timeline_.steps();
  }
  // torchrun asks for waiting nodes only while its workers run.
  static const RE2 kAfterRendezvous("Watchdog caught collective|, in num_nodes_waiting",
                                    RE2::Latin1);
  if (line.rule(LineKind::timed_out) || line.rule(LineKind::frame))
    ranks_have_met_ = ranks_have_met_ ||
                      RE2::PartialMatch({line.text.data(), line.text.size()}, kAfterRendezvous);
  if (line.rule(LineKind::shm_refused)) shm_was_refused_ = true;
  if (line.rule(LineKind::excuse)) tracebacks_.read_excuse(number);
  if (line.rule(LineKind::fatal_notice)) tracebacks_.read_fatal_notice(number);
  if (line.rule(LineKind::chain_link)) tracebacks_.read_chain_link(line.author());
  if (line.rule(LineKind::traceback)) tracebacks_.read_header(line.author(), line.text, number);
  if (line.rule(LineKind::frame)) tracebacks_.read_frame(line.author(), line.text, number);
  if (line.rule(LineKind::first_exit)) read_first_exit(line.text);
}

void FailureReader::read_first_exit(std::string_view line) {
  static const RE2 kRank(R"(rank +: (\d{1,7}) \(local_rank)", RE2::Latin1);
  static const RE2 kCode(R"(exitcode +: (-?\d{1,3}) \(pid)", RE2::Latin1);
  const re2::StringPiece text(line.data(), line.size());
  int number = 0;
  if (line.find("Root Cause") != std::string_view::npos) {
    in_root_cause_ = true;
    root_cause_rank_.reset();
  } else if (in_root_cause_ && RE2::PartialMatch(text, kRank, &number)) {
    root_cause_rank_ = number;
  } else if (in_root_cause_ && RE2::PartialMatch(text, kCode, &number)) {
    in_root_cause_ = false;
    if (root_cause_rank_ && first_exits_.size() < kMostFirstExits) {
      first_exits_.push_back({*root_cause_rank_, number});
    }
  }
}

void FailureReader::read_failure(const Line& line) {
  const std::size_t index = line.failure_rule().value_or(0);
  const Rule& rule = rule_table()[index];
  const Author& author = line.author();
  const std::uint64_t number = timeline_.now().line;
  if (rule.kind != LineKind::cause && line.rule(LineKind::harmless)) return;
  if (rule.kind == LineKind::odd_exception && !tracebacks_.is_open(author, number)) return;

  std::optional<Traceback> traceback;
  if (line.rule(LineKind::exception) || line.rule(LineKind::odd_exception) ||
      rule.kind == LineKind::interrupt) {
    traceback = tracebacks_.close(
        author, number,
        contains(kCommunicationKinds, rule.kind) || concerns_gpu_library(line.text));
  }
  // A process may learn only while it exits that one of its workers was killed.
  if (traceback && traceback->ignored && rule.kind != LineKind::cause &&
      rule.kind != LineKind::sigkill)
    return;

  Incident failure{.kind = rule.kind, .cause = rule.cause, .name = rule.text};
  if (rule.kind == LineKind::cause) failure.fix = std::exchange(failure.name, "");
  failure.quotes = {excerpt(line.text, index)};
  if (traceback) {
    failure.source = traceback->source;
    if (traceback->uncaught && !traceback->ignored) failure.fatality = Fatality::fatal;
  }
  if (author.rank) failure.ranks = {*author.rank};
  if (!author.host.empty()) {
    failure.hosts = {author.host};
    failure.nccl_processes = {author.nccl_process};
  }
  classify(line, traceback, failure);
  if (failure.cause == Cause::application_error && lacks_process_group(line.text) &&
      timeline_.blame_failed_start()) {
    failure.forget_cause();
  }
  if (traceback && traceback->routine) timeline_.mark_as_caught(failure.name);
  const Traceback above = traceback.value_or(Traceback{});
  timeline_.add(std::move(failure),
                {.has_peers = ranks_have_met_ || above.distributed || !author.tags.empty(),
                 .ends_script = above.from_script && !above.continues,
                 .was_importing = above.in_import});
}

// Whether the lines above show that this line does not have its usual cause.
bool FailureReader::is_misleading(const Line& line, Cause cause) const {
  if (cause == Cause::shm_too_small) return shm_was_refused_;
  // A collective that timed out leaves nonsense in its output, which a rank may take for a size.
  return line.rule(LineKind::huge_allocation) &&
         std::ranges::any_of(timeline_.failures(), [](const Incident& f) {
           return f.kind == LineKind::timed_out && !f.in_earlier_run();
         });
}

// Some lines mean one thing while the job starts and another later, or depend on their traceback.
void FailureReader::classify(const Line& line, const std::optional<Traceback>& traceback,
                             Incident& failure) const {
  const auto name_cause = [&](Cause cause) {
    failure.kind = LineKind::cause;
    failure.cause = cause;
  };
  const bool before_nccl = !ranks_have_met_ && timeline_.steps() == 0;
  const Traceback above = traceback.value_or(Traceback{});
  switch (failure.kind) {
    case LineKind::cause:
      if (is_misleading(line, failure.cause)) failure.forget_cause();
      if (!traceback && line.rule(LineKind::advisory)) failure.fatality = Fatality::mentioned;
      return;
    case LineKind::error:
    case LineKind::interrupt:
      return;
    case LineKind::sigbus:
      failure.fatality = Fatality::fatal;
      failure.kind = LineKind::crash;
      if (timeline_.steps() != steps_before_init_) return;
      failure.circumstantial = true;
      failure.detail = "a worker died of SIGBUS before it did any work";
      return name_cause(Cause::shm_too_small);
    case LineKind::no_rendezvous:
      failure.kind = LineKind::peer_lost;
      if (before_nccl) name_cause(Cause::rendezvous_failed);
      return;
    case LineKind::peer_lost:
      if (before_nccl && above.in_rendezvous) name_cause(Cause::rendezvous_failed);
      return;
    case LineKind::bad_command:
      failure.fatality = failure.name.empty() ? Fatality::mentioned : Fatality::fatal;
      return name_cause(Cause::application_error);
    case LineKind::exception:
    case LineKind::odd_exception:
      if (above.routine || (!traceback && failure.ranks.empty()))
        failure.fatality = Fatality::mentioned;
      return classify_exception(line.text, above, failure);
    case LineKind::exit:
      // A program may catch the failure of a helper that it ran.
      if (traceback || line.rule(LineKind::advisory)) return;
      [[fallthrough]];
    default:
      failure.fatality = Fatality::fatal;
  }
}

}  // namespace ncclstress
