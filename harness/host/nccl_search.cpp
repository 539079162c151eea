#include "harness/host/nccl_search.hpp"

#include <fmt/format.h>

#include "common/text.hpp"
#include "harness/errors.hpp"
#include "harness/host/files.hpp"

namespace ncclstress {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFileName = "libnccl.so.2";

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

// pip's copy comes before conda's, as PyTorch's wheels load it.
std::vector<fs::path> libraries_under(const fs::path& prefix) {
  const fs::path wheel = fs::path("nvidia/nccl/lib") / kFileName;
  std::vector<fs::path> paths;
  for (const fs::path& python : list_folder(prefix / "lib")) {
    if (!python.filename().string().starts_with("python")) continue;
    paths.push_back(python / "site-packages" / wheel);
    paths.push_back(python / "dist-packages" / wheel);
  }
  paths.insert(paths.end(), {prefix / wheel, prefix / "lib" / kFileName, prefix / kFileName});
  std::erase_if(paths, [](const fs::path& path) { return !is_file(path); });
  return paths;
}

std::optional<std::string> prefix_of_python_on_path() {
  for (const fs::path folder : split_text(environment_value("PATH").value_or(""), ':')) {
    if (folder.is_absolute() && is_file(folder / "python3")) return folder.parent_path();
  }
  return std::nullopt;
}

}  // namespace

std::vector<NcclCandidate> find_nccl_candidates() {
  std::vector<NcclCandidate> candidates;
  const auto look_under = [&](const std::optional<std::string>& prefix, const char* source) {
    if (!prefix) return;
    for (const fs::path& path : libraries_under(*prefix)) candidates.push_back({path, source});
  };
  look_under(environment_value("VIRTUAL_ENV"), "active virtualenv");
  look_under(environment_value("CONDA_PREFIX"), "active conda environment");
  candidates.push_back({kFileName, "loader's path"});
  look_under(prefix_of_python_on_path(), "python3 on PATH");
  look_under(environment_value("HOME").value_or("") + "/.local", "pip --user");
  look_under("/usr/local", "/usr/local");
  look_under(NCCLSTRESS_BUILD_PREFIX, "installed by scripts/run");
  return candidates;
}

NcclCandidate resolve_nccl_option(const std::string& text) {
  const fs::path path = fs::absolute(text);
  if (is_file(path)) return {path, "--nccl"};
  if (const auto found = libraries_under(path); !found.empty()) return {found.front(), "--nccl"};
  std::error_code error;
  throw UsageError(fmt::format(
      "--nccl {}: {}. Give a {}, its folder or a Python environment; `ncclstress info` lists those "
      "it finds.",
      text, fs::exists(path, error) ? "there is no NCCL in it" : "no such file or folder",
      kFileName));
}

}  // namespace ncclstress
