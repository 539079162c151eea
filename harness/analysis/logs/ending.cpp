#include "harness/analysis/logs/ending.hpp"

#include <algorithm>

namespace ncclstress {
namespace {

// Other ranks may print their last steps after one rank has said that it is done.
constexpr std::uint64_t kTrailingSteps = 16;

// Drops the files in which more than `most` steps follow the lines, or that end in the middle of
// other work or of another run: there, only a stage ended.
MatchedLines at_the_end(MatchedLines lines, const Evidence& log, std::uint64_t most) {
  const MatchedLines unfinished = log.of(LineKind::unfinished);
  std::erase_if(lines.files, [&](const auto& own) {
    const LogTimeline& timeline = log.files()[own.first].timeline();
    const std::uint64_t begun = unfinished.in(own.first).last;
    const std::uint64_t allowed = own.second.steps == 0 ? 0 : most;
    return log.steps_after(own.first, own.second) > allowed ||
           timeline.started_again_below(own.second.last) ||
           (begun > own.second.last && begun + 1 >= timeline.now().line);
  });
  return lines;
}

// Such words also end a stage of the start, so they count only after work or NCCL's start.
MatchedLines last_words(const Evidence& log) {
  constexpr std::uint64_t kTrailingLines = 3;
  const MatchedLines init = log.of(LineKind::init);
  MatchedLines lines = log.of(LineKind::last_words);
  std::erase_if(lines.files, [&](const auto& own) {
    const auto& [file, span] = own;
    return log.files()[file].timeline().now().line - span.last > kTrailingLines ||
           (span.steps == 0 && !init.files.contains(file));
  });
  return lines;
}

}  // namespace

MatchedLines proof_of_finish(const Evidence& log) {
  const MatchedLines said = log.of(LineKind::succeeded).with(log.of(LineKind::finished));
  const MatchedLines finished = at_the_end(said, log, kTrailingSteps)
                                    .with(at_the_end(log.last_steps, log, 0))
                                    .with(at_the_end(last_words(log), log, 0));
  const MatchedLines inits = log.of(LineKind::init);
  MatchedLines closed = at_the_end(log.of(LineKind::closed), log, kTrailingSteps);
  std::erase_if(closed.files, [&](const auto& own) {
    const auto& [file, span] = own;
    const bool did_nothing = span.steps == 0 && !inits.files.contains(file);
    return did_nothing || inits.in(file).last > span.last;
  });
  const MatchedLines progress = log.of(LineKind::step).with(finished);
  MatchedLines problems = log.of(LineKind::warning).with(log.of(LineKind::control_c));
  if (!finished) problems = problems.with(log.of(LineKind::closing_warning));
  if (!problems.always_followed_by(progress)) return {};
  // Each file must show its own progress. That of one file says nothing about the ranks of another.
  const bool all_worked = std::ranges::all_of(inits.files, [&](const auto& init) {
    const auto& [file, span] = init;
    // A file of NCCL_DEBUG_FILE cannot show the job's progress.
    const bool nccl_alone = !log.has_job_output(file) && !progress.files.contains(file);
    return nccl_alone || finished.files.contains(file) || progress.in(file).last > span.last ||
           closed.files.contains(file);
  });
  return all_worked ? finished.with(closed) : MatchedLines{};
}

}  // namespace ncclstress
