// What each cause that a log can show means, and what to do about it. See docs/causes.md.
#pragma once

#include <string>

namespace ncclstress {

// One clause that states the cause. Empty for an id that is not in the table.
std::string statement_of(const std::string& cause);

// The advice for that NCCL (22105 is 2.21.5), or for any if the version is 0. Empty for an id that
// is not in the table.
std::string fix_for(const std::string& cause, int nccl_version_code = 0);

}  // namespace ncclstress
