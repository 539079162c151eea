// Preloaded into the CPU worker, so that it does while connecting what NCCL may do: leave a file in
// /dev/shm, or compute for a long time.
#include <dlfcn.h>
#include <ifaddrs.h>
#include <sched.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace {

void misbehave() {
  if (std::getenv("SHIM_LEAK") != nullptr) {
    std::string path = "/dev/shm/nccl-XXXXXX";
    if (mkstemp(path.data()) >= 0) std::fprintf(stderr, "%s\n", path.c_str());
  }
  if (const char* seconds = std::getenv("SHIM_BUSY_SECONDS")) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(seconds));
    // Real work touches many pages, which pushes this code's out of the TLB so that its use shows.
    std::vector<char> pages(std::size_t{64} << 20);
    while (std::chrono::steady_clock::now() < end) {
      for (std::size_t i = 0; i < pages.size(); i += 4096) ++pages[i];
      sched_yield();
    }
  }
}

}  // namespace

// Gloo calls this to find its interface.
extern "C" int getifaddrs(ifaddrs** ifap) noexcept {
  if (std::string_view(program_invocation_short_name).starts_with("ncclstress-worker")) misbehave();
  return reinterpret_cast<int (*)(ifaddrs**)>(dlsym(RTLD_NEXT, "getifaddrs"))(ifap);
}
