#include "harness/system/output_copier.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#include <system_error>

#include "common/text.hpp"

namespace ncclstress {
namespace {

constexpr std::uint64_t kLogBytes = 32 * kMiB;

CopierCounts* own_counts = nullptr;  // in a copier

[[noreturn]] void throw_cannot_copy() {
  throw std::system_error(errno, std::generic_category(), "cannot pass the output of the job on");
}

void copy_window_size(int from, int to) {
  if (winsize size{}; ::ioctl(from, TIOCGWINSZ, &size) == 0) ::ioctl(to, TIOCSWINSZ, &size);
}

// The end to read from, and the end to write to.
std::pair<Descriptor, Descriptor> open_stream_like(int destination) {
  if (termios mode{}; ::tcgetattr(destination, &mode) == 0) {
    constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    Descriptor reader(::posix_openpt(kFlags));
    Descriptor writer(
        reader && ::unlockpt(reader.get()) == 0 ? ::open(::ptsname(reader.get()), kFlags) : -1);
    mode.c_oflag &= ~OPOST;  // The real terminal translates line ends.
    copy_window_size(destination, reader.get());
    if (::tcsetattr(writer.get(), TCSANOW, &mode) == 0)
      return {std::move(reader), std::move(writer)};
  }
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_cannot_copy();
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Returns false only if the reader has gone. Any other failure loses the text, and the job goes on.
bool pass_on(int destination, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(destination, text.data(), text.size());
    if (count < 0 && errno == EPIPE) return false;
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
      own_counts->write_error = errno;
      return true;
    }
    if (pollfd room{destination, POLLOUT}; count < 0) ::poll(&room, 1, -1);
    text.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

// This makes only calls that are safe after a fork.
[[noreturn]] void run_copier(int source, int destination, const char* log_path,
                             const char* earlier_path) {
  ::prctl(PR_SET_NAME, "job-output");  // so that `pkill ncclstress` spares it
  for (const int signal : kJobSignals)
    std::signal(signal, [](int number) { ++own_counts->signals[number]; });
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != destination) ::close(stream);
  }
  const auto open_log = [log_path] {
    return Descriptor(::open(log_path, O_WRONLY | O_CREAT | O_TRUNC, 0600));
  };
  Descriptor log = open_log();
  std::array<char, 64 * kKiB> block;
  for (std::uint64_t logged = 0;;) {
    const ssize_t count = ::read(source, block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) ::_exit(EXIT_SUCCESS);
    const std::string_view text(block.data(), count);
    own_counts->bytes += count;
    if ((logged += count) > kLogBytes) {
      ::rename(log_path, earlier_path);
      log = open_log();
      logged = count;
    }
    write_all(log.get(), text);
    // The job then gets SIGPIPE, as it would without us.
    if (!pass_on(destination, text)) ::_exit(EXIT_SUCCESS);
    copy_window_size(destination, source);
  }
}

}  // namespace

OutputCopier::OutputCopier(int destination, const std::string& name) {
  void* memory = ::mmap(nullptr, sizeof(CopierCounts), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_cannot_copy();
  counts_ = new (memory) CopierCounts{};
  auto [reader, writer] = open_stream_like(destination);
  const std::string log_path = name + ".log";
  const std::string earlier_path = name + ".earlier.log";
  pid_ = ::fork();
  if (pid_ < 0) throw_cannot_copy();
  if (pid_ == 0) {
    ::close(writer.get());
    own_counts = counts_;
    run_copier(reader.get(), destination, log_path.c_str(), earlier_path.c_str());
  }
  input_ = std::move(writer);
}

}  // namespace ncclstress
