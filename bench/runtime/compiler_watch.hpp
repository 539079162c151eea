// Tells a driver that is compiling PTX from one that is stuck.
//
// The compiler's library is loaded whether or not it is needed, and a stuck rank spins, so neither
// says anything. The kernel's record of which pages a process has touched does.
#pragma once

namespace ncclstress::bench {

class CompilerWatch {
 public:
  // Whether the compiler's code has run in this process since the last call. The first says no.
  bool has_run();

 private:
  bool watching_ = false;
};

}  // namespace ncclstress::bench
