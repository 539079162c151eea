#include "harness/commands/explain.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "common/descriptor.hpp"
#include "common/text.hpp"
#include "harness/errors.hpp"
#include "harness/explain/explainer.hpp"
#include "harness/report/terminal.hpp"
#include "harness/supervise/signals.hpp"

namespace ncclstress {
namespace {

// A longer line is read in pieces, which overlap so that no message is cut in two.
constexpr std::size_t kPiece = 64 * kKiB;
constexpr std::size_t kOverlap = kKiB;

void throw_if_stopped() {
  if (stop_signal() != 0) throw Stopped{stop_signal()};
}

Descriptor open_log(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    throw UsageError(fmt::format("{0} is a folder. Name the logs in it: {0}/*", path));
  }
  Descriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  throw_if_stopped();
  if (!file) throw UsageError(fmt::format("cannot read {}: {}.", path, std::strerror(errno)));
  return file;
}

void refuse_compressed(const std::string& path, std::string_view start) {
  for (const auto& [magic, reader] : {std::pair{"\x1f\x8b\x08", "zcat"},
                                      {"\x28\xb5\x2f\xfd", "zstdcat"},
                                      {"\3757zXZ", "xzcat"}}) {
    if (!start.starts_with(magic)) continue;
    throw UsageError(
        fmt::format("{0} is compressed. Run {1} {0} | ncclstress explain -", path, reader));
  }
}

void read_log(const std::string& path, Explainer& explainer) {
  const Descriptor file = open_log(path);
  LineReader reader(kPiece);
  std::string overlap;
  bool at_start = true;
  for (auto state = LineReader::Read::data; state != LineReader::Read::closed;) {
    pollfd input{.fd = file.get(), .events = POLLIN};
    const bool ready = ::poll(&input, 1, 100) > 0;
    throw_if_stopped();
    if (ready) state = reader.read_from(file.get());
    while (auto line = reader.next_line()) {
      if (std::exchange(at_start, false)) refuse_compressed(path, *line);
      const bool continues = line->size() == kPiece;
      explainer.read(line->insert(0, overlap));
      overlap = continues ? line->substr(line->size() - kOverlap) : "";
    }
  }
}

void print_finding(const Terminal& out, const Finding& finding, bool first) {
  const bool fault = finding.severity == Severity::fault;
  Colour colour = fault ? Colour::red : Colour::yellow;
  if (finding.severity == Severity::note) colour = first ? Colour::green : Colour::bold;
  const char* role = "";
  if (fault) role = first ? "Root cause " : "Also ";
  if (!first) out.line();
  out.paragraph(fmt::format("{}[{}] {}", role, finding.cause, finding.evidence.at(0)), 2, colour);
  for (std::size_t i = 1; i < finding.evidence.size(); ++i) out.line("  | " + finding.evidence[i]);
  if (!finding.fix.empty()) out.paragraph("  -> " + finding.fix, 5);
}

}  // namespace

int explain_logs(const std::vector<std::string>& paths, bool json) {
  if (paths.empty() && ::isatty(STDIN_FILENO) != 0) {
    throw UsageError("explain needs log files, or - to read standard input.");
  }
  Explainer explainer;
  if (paths.empty()) read_log("-", explainer);
  for (const std::string& path : paths) read_log(path, explainer);

  const std::vector<Finding> findings = explainer.findings();
  const Terminal out(stdout);
  for (const Finding& finding : findings) {
    if (json) {
      std::fputs(to_line(finding).c_str(), stdout);
    } else {
      print_finding(out, finding, &finding == &findings.front());
    }
  }
  if (findings.front().cause == "inconclusive") return kExitCannotTell;
  return findings.front().cause == "none" ? kExitSound : kExitFault;
}

}  // namespace ncclstress
