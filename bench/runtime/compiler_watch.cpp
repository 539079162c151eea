#include "bench/runtime/compiler_watch.hpp"

#include <fstream>
#include <string>
#include <string_view>

namespace ncclstress::bench {
namespace {

bool compiler_pages_referenced() {
  constexpr std::string_view kField = "Referenced:";
  std::ifstream maps("/proc/self/smaps");
  bool in_compiler = false;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("libnvidia-ptxjitcompiler") != std::string::npos) in_compiler = true;
    if (!line.starts_with(kField)) continue;
    if (in_compiler && std::stoull(line.substr(kField.size())) > 0) return true;
    in_compiler = false;
  }
  return false;
}

}  // namespace

bool CompilerWatch::has_run() {
  const bool ran = watching_ && compiler_pages_referenced();
  watching_ = static_cast<bool>(std::ofstream("/proc/self/clear_refs") << '3' << std::flush);
  return ran;
}

}  // namespace ncclstress::bench
