#include "harness/analysis/logs/tracebacks.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace ncclstress {
namespace {

constexpr std::size_t kMostProcesses = 4096;
constexpr std::size_t kLongestPath = 400;
// The lines of other processes that may come between two lines of one traceback.
constexpr std::uint64_t kLongestGap = 2000;
constexpr std::uint64_t kLongestGapWithoutTags = 40;
// A process may log the exception that ends it this many times on its way up.
constexpr int kMostCatchesOfOneError = 3;

bool line_shows(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

bool is_installed(const std::string& path) {
  static const RE2 kInstalled(
      R"((?:site|dist)-packages[/\\]|[/\\][Ll]ib(?:64)?[/\\]python\d|^<|/bin/[\w-]+$|\.pyx$|\.pxi$)",
      RE2::Latin1);
  return line_shows(path, kInstalled);
}

// A traceback starts at the frame that caught the exception, or at the top if none did.
bool is_top_frame(const std::string& path, const std::string& function) {
  // A job's script goes on after one of these commands has failed.
  static const RE2 kHelperCommand(
      R"(/bin/(?:wandb|huggingface-cli|hf|pip[\d.]*|conda|tensorboard|gpustat|nvitop)$)",
      RE2::Latin1);
  if (line_shows(path, kHelperCommand)) return false;
  if (function == "<module>") return path.find("-packages") == std::string::npos;
  return function == "_run_module_as_main" || function == "_bootstrap" ||
         (function == "_wrap" && path.ends_with("spawn.py"));
}

}  // namespace

TracebackReader::Process& TracebackReader::process_of(const Author& author) {
  if (processes_.size() >= kMostProcesses && !processes_.contains(author.tags)) processes_.clear();
  return processes_[author.tags];
}

bool TracebackReader::is_open(const Author& author, std::uint64_t number) const {
  const auto found = processes_.find(author.tags);
  return found != processes_.end() && found->second.open > 0 &&
         number - found->second.last_line <=
             (author.tags.empty() ? kLongestGapWithoutTags : kLongestGap);
}

void TracebackReader::read_chain_link(const Author& author) { process_of(author).chained = true; }

void TracebackReader::read_header(const Author& author, std::string_view line,
                                  std::uint64_t number) {
  static const RE2 kLogged(R"(\b(?:WARNING|WARN|INFO|DEBUG)\b|(?:^|[ :\]])[WI]\d{4} \d\d:)",
                           RE2::Latin1);
  // PyTorch, torchrun's report and SGLang write these before an exception that ended its process.
  static const RE2 kFatalPrefix(R"((?:\[rank\d+\]|traceback |hit an exception): Traceback)",
                                RE2::Latin1);
  const bool mixed = is_open(author, number);
  Process& process = process_of(author);
  const Traceback before = process.traceback;
  const auto just_above = [number](std::uint64_t at) { return at > 0 && number - at <= 2; };
  const bool fatal = line_shows(line, kFatalPrefix) || just_above(fatal_notice_at_);
  const bool continues =
      process.chained || line.find("Original Traceback") != std::string_view::npos;
  const bool follows_another = continues || mixed;
  process.traceback = {.uncaught = fatal || (follows_another && before.uncaught),
                       .ignored = just_above(excused_at_) || line_shows(line, kLogged) ||
                                  (continues && before.ignored),
                       .secondary = process.chained && process.after_communication,
                       .continues = follows_another,
                       .source = follows_another ? before.source : std::nullopt};
  if (continues && process.caught > 0) --process.caught;  // A chain counts once.
  process.open = mixed ? process.open + 1 : 1;
  process.has_frames = process.chained = false;
  process.last_line = number;
}

void TracebackReader::read_frame(const Author& author, std::string_view line,
                                 std::uint64_t number) {
  static const RE2 kPlainFrame(
      R"re(File (?:"|\xE2\x80\x9C)([^"]+?)(?:"|\xE2\x80\x9D), line (\d{1,9})(?:, in (\S+))?)re",
      RE2::Latin1);
  static const RE2 kRichFrame(R"( (\S+\.py):(\d{1,9}) in (\S+))", RE2::Latin1);
  static const RE2 kRendezvous(R"(distributed.(?:elastic.)?rendezvous|elastic.utils.store)",
                               RE2::Latin1);
  static const RE2 kDistributed(R"(distributed|multiprocessing|deepspeed|horovod|\bddp|/ray/)",
                                RE2::Latin1);
  static const RE2 kReceiving(
      R"(multiprocessing/(?:(?:connection|resource_sharer|reductions?|managers)\.py |spawn\.py _main)|)"
      R"( _tensor_to_object$)",
      RE2::Latin1);
  std::string path;
  std::string place;
  std::string function;
  const re2::StringPiece text(line.data(), line.size());
  if (!RE2::PartialMatch(text, kPlainFrame, &path, &place, &function) &&
      !RE2::PartialMatch(text, kRichFrame, &path, &place, &function)) {
    return;
  }
  frame_at_ = number;
  const bool open = is_open(author, number);
  Process& process = process_of(author);
  // A syntax error has no header, nor has an error that Ray passes on, or a log that was cut.
  if (!open) {
    const bool passed_on = process.last_line + 1 == number && process.traceback.uncaught;
    process = {.traceback = {.uncaught = passed_on}, .open = 1, .caught = process.caught};
  }
  Traceback& traceback = process.traceback;
  if (!process.has_frames && is_top_frame(path, function)) {
    traceback.uncaught = true;
    traceback.from_script = function == "<module>" || function == "_run_module_as_main";
  }
  if (process.has_frames && function == "<module>" && is_installed(path))
    traceback.in_import = true;
  if (!traceback.in_import && line_shows(path, kDistributed)) traceback.distributed = true;
  // This function fails in odd ways on the data of a collective that failed.
  if (function == "_verify_param_shape_across_processes") traceback.secondary = true;
  // This helper process only clears up after the job.
  if (!process.has_frames && path.ends_with("resource_tracker.py")) traceback.ignored = true;
  traceback.receiving = line_shows(path + ' ' + function, kReceiving);
  traceback.in_semaphore = path.ends_with("multiprocessing/synchronize.py");
  if (line_shows(path, kRendezvous)) traceback.in_rendezvous = true;
  if (!is_installed(path) && path.size() <= kLongestPath) traceback.source = path + ':' + place;
  process.has_frames = true;
  process.last_line = number;
}

std::optional<Traceback> TracebackReader::close(const Author& author, std::uint64_t number,
                                                bool communication) {
  if (!is_open(author, number)) return std::nullopt;
  Process& process = process_of(author);
  --process.open;
  process.after_communication = communication || process.traceback.secondary;
  process.last_line = number;
  // Without tags, the exceptions may be those of different processes.
  if (!process.traceback.uncaught && !author.tags.empty())
    process.traceback.routine = ++process.caught > kMostCatchesOfOneError;
  return process.traceback;
}

}  // namespace ncclstress
