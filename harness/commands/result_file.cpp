#include "harness/commands/result_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <system_error>

#include "harness/errors.hpp"

namespace ncclstress {
namespace {

// "ncclstress-HOST-20250131T120000Z"
std::string default_stem(const Run& run) {
  std::string host = run.hosts.at(0).name;
  std::ranges::replace_if(
      host, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  std::string time = run.started;
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  return fmt::format("ncclstress-{}-{}", host, time);
}

ResultWriter create_file(const Options& options, const Run& run) {
  for (int attempt = 1;; ++attempt) {
    try {
      return ResultWriter(options.out.value_or(
          default_stem(run) + (attempt == 1 ? "" : fmt::format("-{}", attempt)) + ".jsonl"));
    } catch (const std::system_error& error) {
      const bool exists = error.code() == std::errc::file_exists;
      if (exists && !options.out) continue;
      if (error.code() == std::errc::no_space_on_device) throw;
      throw UsageError(fmt::format("{}. {}Name another file with --out.", error.what(),
                                   exists ? "A run never overwrites a file. " : ""));
    }
  }
}

}  // namespace

void ResultFile::write(const Record& record) {
  try {
    if (!writer_) writer_.emplace(create_file(options_, std::get<Run>(record)));
    writer_->write(record);
  } catch (const std::system_error& error) {
    throw CannotTest(fmt::format(
        "{}. The records so far are whole. Free some space, or use --out on another disk.",
        error.what()));
  }
}

}  // namespace ncclstress
