// Preloaded into the CPU worker, so that it does while connecting what NCCL may do: leave a file in
// /dev/shm, or compute for a long time.
#include <dlfcn.h>
#include <ifaddrs.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

void misbehave() {
  if (std::getenv("SHIM_LEAK") != nullptr) {
    std::string path = "/dev/shm/nccl-XXXXXX";
    if (mkstemp(path.data()) >= 0) std::fprintf(stderr, "%s\n", path.c_str());
  }
  if (const char* seconds = std::getenv("SHIM_BUSY_SECONDS")) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(seconds));
    while (std::chrono::steady_clock::now() < end) {
      for (int i = 0; i < 100'000; ++i) asm volatile("");  // spins in this library's own code
    }
  }
}

}  // namespace

// Gloo calls this to find its interface.
extern "C" int getifaddrs(ifaddrs** ifap) noexcept {
  if (std::string_view(program_invocation_short_name).starts_with("ncclstress-worker")) misbehave();
  return reinterpret_cast<int (*)(ifaddrs**)>(dlsym(RTLD_NEXT, "getifaddrs"))(ifap);
}
