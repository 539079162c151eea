#include <fmt/format.h>

#include "common/text.hpp"
#include "harness/diagnose/findings.hpp"

namespace ncclstress {

std::string point_text(const Result& result) {
  if (result.training) return fmt::format("{} batch {}", result.workload, result.training->batch);
  if (!result.message) return result.workload;
  const Message& m = *result.message;
  // A ragged size is given in full, or it would read as its round neighbour.
  std::string text =
      fmt::format("{} {}", result.workload,
                  m.bytes % kKiB == 0 ? bytes_text(m.bytes) : fmt::format("{} B", m.bytes));
  if (m.dtype != DataType::float32) text += fmt::format(" {}", name(m.dtype));
  if (m.op && m.op != ReduceOp::sum) text += fmt::format(" {}", name(*m.op));
  if (m.root && m.peer) {
    text += fmt::format(" {}->{}", result.devices.at(*m.root), result.devices.at(*m.peer));
  } else if (m.root.value_or(0) != 0) {
    text += fmt::format(" root {}", *m.root);
  }
  if (m.in_place) text += " in place";
  if (m.graph) text += " graph";
  if (m.misalign != 0) text += fmt::format(" +{}", m.misalign);
  if (m.group != 1) text += fmt::format(" x{}", m.group);
  if (m.buffers != BufferKind::plain) text += fmt::format(" {}", name(m.buffers));
  if (m.window == 1) text += " singly";
  return text;
}

std::string case_text(const Result& result) {
  std::string text = fmt::format("{}, {} launch, {} transport", devices_text(result.devices),
                                 name(result.launch), name(result.transport));
  for (const auto& [variable, value] : result.variables)
    text += fmt::format(", {}={}", variable, value);
  return text;
}

}  // namespace ncclstress
