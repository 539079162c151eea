#pragma once

#include <string>
#include <vector>

namespace ncclstress {

// `ncclstress explain`. The logs are of one job; "-" is standard input. Returns the exit status.
int explain_logs(const std::vector<std::string>& paths, bool json);

}  // namespace ncclstress
