// Appends records to a result file, so that a run cut short keeps every whole record.
#pragma once

#include <sys/types.h>

#include <string>

#include "common/descriptor.hpp"
#include "results/records.hpp"

namespace ncclstress {

class ResultWriter {
 public:
  // Never opens an existing regular file. Throws std::system_error, as does `write`.
  explicit ResultWriter(std::string path);

  // A record that does not fit is taken back, which leaves the file valid.
  void write(const Record& record);

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor file_;
  off_t size_ = 0;
};

}  // namespace ncclstress
