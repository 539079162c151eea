// The result file of a command, created by its first record.
#pragma once

#include <optional>
#include <string>

#include "harness/plan/options.hpp"
#include "results/writer.hpp"

namespace ncclstress {

class ResultFile {
 public:
  explicit ResultFile(const Options& options) : options_(options) {}

  // Throws UsageError if the file cannot be made, and CannotTest if the disk is full.
  void write(const Record& record);
  const std::string& path() const { return writer_.value().path(); }

 private:
  const Options& options_;
  std::optional<ResultWriter> writer_;
};

}  // namespace ncclstress
