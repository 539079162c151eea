#include "harness/plan/algorithms.hpp"

#include <fmt/format.h>

#include <array>

#include "common/lists.hpp"
#include "common/text.hpp"

namespace ncclstress {
namespace {

constexpr std::array kForcing{"NCCL_ALGO", "NCCL_PROTO"};
constexpr int kFirstWithScopes = 22400;

}  // namespace

bool forces_algorithm(const Case& c) {
  return c.variables.contains(kForcing[0]) || c.variables.contains(kForcing[1]);
}

std::optional<std::string> why_variables_impossible(const Machine& machine, const Case& c) {
  static const std::map<std::string, int> kSinceMinor{
      {"collnetdirect", 14}, {"collnetchain", 14}, {"nvls", 17}, {"nvlstree", 18}, {"pat", 23}};
  if (c.variables.empty()) return std::nullopt;
  if (machine.backend == BackendKind::gloo) return "Gloo does not read NCCL's variables";
  const auto algorithm = c.variables.find("NCCL_ALGO");
  if (algorithm == c.variables.end()) return std::nullopt;
  const Library& library = machine.libraries.at(c.library);
  const auto since = kSinceMinor.find(lower_case(algorithm->second));
  if (since == kSinceMinor.end() || library.version_code >= 20000 + 100 * since->second)
    return std::nullopt;
  return fmt::format("NCCL {} lacks {}, which came with 2.{}", library.version, algorithm->second,
                     since->second);
}

Settings scoped_variables(const Machine& machine, const Case& c) {
  constexpr std::array kScopes{"allreduce", "broadcast", "reduce", "allgather", "reducescatter"};
  Settings variables = c.variables;
  if (!forces_algorithm(c) || c.points.empty() ||
      machine.libraries.at(c.library).version_code < kFirstWithScopes) {
    return variables;
  }
  std::string scope = c.points.front().workload;
  std::erase(scope, '_');
  const bool one_workload = c.points.front().workload == c.points.back().workload;
  for (auto& [variable, value] : variables) {
    if (one_workload && contains(kForcing, variable) && contains(kScopes, scope) &&
        value.find(':') == std::string::npos) {
      value = fmt::format("{}:{}", scope, value);
    }
  }
  return variables;
}

bool is_refusal(const Case& c, const std::string& error) {
  return forces_algorithm(c) &&
         lower_case(error).find("no algorithm/protocol available") != std::string::npos;
}

}  // namespace ncclstress
