#include "harness/explain/rules.hpp"

#include "common/lists.hpp"

namespace ncclstress {
namespace {

using Rules = std::vector<Rule>;

// CUDA failures that NCCL itself ignores are logged at INFO.
constexpr const char* kIgnored = "NCCL INFO";

Rules cause_rules() {
  const auto rule = [](const char* cause, const char* pattern, const char* unless = nullptr) {
    return Rule{Clue::cause, pattern, cause, unless};
  };
  return {
      rule("gpu-hardware-fault", R"(\bXid(?: \([^)]*\))?:? (?:48|64|74|79|95|140)\b)"),
      rule("gpu-hardware-fault", R"(SXid \([^)]*\): \d+, Fatal)"),
      rule("gpu-hardware-fault", "fallen off the bus|GPU is lost|GPU requires reset"),
      rule("gpu-hardware-fault", "Unable to determine the device handle for GPU"),
      rule("gpu-hardware-fault", "(?i)uncorrectable (?:ECC|NVLink) error (?:encountered|detected)"),
      rule("gpu-hardware-fault",
           "cudaError(?:ECC|Nvlink)Uncorrectable|(?:ECC|NVLINK)_UNCORRECTABLE\\b", "DCGM"),
      rule("gpu-hardware-fault", "P2P is disabled between NVLINK connected GPUs", kIgnored),
      rule("p2p-corruption", R"(Verification error @ element \d+)"),
      rule("shm-too-small", "Error while creating shared memory segment|failed to extend /dev/shm",
           "Permission denied|Read-only file system|Too many open files"),
      rule("shm-too-small",
           "posix_fallocate failed|insufficient shared memory|out of shared memory"),
      rule("shm-too-small", "unable to (?:write to file </torch_|allocate shared memory)"),
      rule("cumem-host-numa", R"(attaching to shared memory segment .*\(size 0\))"),
      rule("wrong-interface", "no socket interface found|NET/Socket ?: no interface found"),
      rule("wrong-interface", "No (?:usable listening|IP) interface found"),
      rule("wrong-interface", "No interface found in the same subnet|Unable to find address for: "),
      rule("duplicate-gpu", "Duplicate GPU detected|Multiple Ranks are using the same GPU"),
      rule("driver-too-old", "driver version is insufficient|cudaErrorInsufficientDriver"),
      rule("driver-too-old",
           "NVIDIA driver on your system is too old|requires a newer CUDA driver"),
      rule("driver-too-old", R"(CUDA Driver version found is \d+\. Minimum requirement)"),
      rule("driver-too-old", "PTX was compiled with an unsupported toolchain"),
      rule("driver-mismatch", "Driver/library version mismatch|NVRM: API mismatch"),
      rule("driver-mismatch", "unsupported display driver / cuda driver combination"),
      rule("nccl-version-mismatch", "Mismatched NCCL version|NCCL version mismatch"),
      rule("nccl-version-mismatch", "pplication was compiled with (?:too old version of )?NCCL"),
      rule("nccl-version-mismatch", "undefined (?:symbol:? |reference to .)p?nccl[A-Z]"),
      rule("fabric-manager", "system not yet initialized|cudaErrorSystemNotReady|SYSTEM_NOT_READY"),
      rule("fabric-manager", R"(Failed to bind NVLink SHARP \(NVLS\))", "NCCL INFO|Proceeding"),
      rule("memlock-limit", R"(ibv_(?:reg_mr|reg_dmabuf_mr|create_cq|create_qp)\w*(?:\(\))? failed)"
                            R"((?:.*Cannot allocate memory|\s*$))"),
      rule("memlock-limit", R"(RLIMIT_MEMLOCK is \d+ bytes)"),
      rule("ib-unreachable", R"(Got completion.*(?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR))"),
      rule("ib-unreachable", "ibv_modify_qp failed.*(?:timed out|unreachable)", "retrying"),
      rule("peer-mapping-limit", "peer mapping resources exhausted|TooManyPeers|TOO_MANY_PEERS",
           kIgnored),
      rule("gpu-out-of-memory", R"((?:(?i:cuda)|\bcu[A-Z]|cublas).*out of memory)", kIgnored),
      rule("gpu-out-of-memory", "Failed to CUDA [cm]alloc|CUDA_ERROR_OUT_OF_MEMORY"),
      rule("gpu-out-of-memory", "cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED"),
      rule("collective-mismatch",
           "Detected mismatch between collectives|collective mismatch error"),
      rule("collective-mismatch", R"(message truncated : receiving \d+ bytes instead of)"),
      rule("collective-mismatch", "DDP expects same model across all ranks"),
      rule("collective-mismatch", "appears not to match (?:sizes|strides) of the same param"),
      rule("collective-mismatch", R"(op\.preamble\.length <= op\.nbytes)"),
      rule("slow-init-jit", R"(Init timings.*\(kernels [1-9]\d+\.)"),
      rule(
          "spawn-in-notebook",
          R"(Can.t get attribute .* on <module .__main__. \((?:built-in|<class .*BuiltinImporter))"),
  };
}

// Signs that fit several causes, the most telling first.
Rules lead_rules() {
  const auto rule = [](const char* pattern, const char* next_step, const char* unless = nullptr) {
    return Rule{Clue::lead, pattern, next_step, unless};
  };
  return {
      rule(
          "Out of memory: Kill|oom[-_]kill|OOMKilled|exitcode ?: -9\\b|[Ss]ignal 9 |signal SIGKILL",
          "A process was killed, often for want of host memory: look for oom-kill in dmesg.",
          "Sending process"),
      rule(R"(illegal memory access|device-side assert|misaligned address|\): (?:13|31|43), pid)",
           "A kernel faulted, usually the application's own: CUDA_LAUNCH_BLOCKING=1 finds it."),
      rule("unspecified launch failure|NVRM: Xid|over nvlink or a hardware error",
           "The GPU reported an error: look up the Xid numbers in dmesg."),
      rule("no kernel image is available|invalid device function|named symbol not found",
           "A library may lack code for this GPU's architecture: check what it was built for."),
      rule("is/are busy or unavailable|devices are busy or unavailable",
           "Check nvidia-smi for an exclusive compute mode and for other processes."),
      rule("invalid device ordinal",
           "A rank chose a GPU that it cannot see: check CUDA_VISIBLE_DEVICES and the rank count."),
      rule("Too many open files", "Raise the limit on open files (ulimit -n)."),
      rule("Address already in use|EADDRINUSE", "Another job holds the port: change MASTER_PORT."),
      rule("Error while attaching to shared memory segment",
           "A segment vanished: its owner may have failed first, or systemd's RemoveIPC took it."),
      rule(R"(MNNVL .* is available but not)",
           "Check the IMEX service, or set NCCL_MNNVL_ENABLE=0."),
      rule(R"(with family \d+ is neither|Message truncated : received|wrong type \d+ != \d+)",
           "The ranks misread each other: check that all use one NCCL version and one interface."),
      rule(R"(ibv_\w+(?:\(\))? failed|Got completion (?:with|from)|async fatal event)",
           "Look for the first InfiniBand error on the peer, and check the ports with ibstat."),
      rule("client socket has timed out|Timed out .*waiting for clients|RendezvousTimeoutError",
           "Not every rank reached the rendezvous: check MASTER_ADDR, its port and the firewall."),
      rule("Connection (?:closed|reset) by|Connection refused|remote process exited|connection "
           "abort",
           "A peer went away or never listened: its own log should hold the first error.",
           "retrying"),
      rule("Watchdog caught collective|monitoredBarrier|watchdog got stuck",
           "Find the rank that did not arrive: py-spy dump shows where each one waits, and "
           "TORCH_DISTRIBUTED_DEBUG=DETAIL checks that their collectives match."),
  };
}

Rules harmless_rules() {
  const auto rule = [](const char* pattern, const char* why) {
    return Rule{Clue::harmless, pattern, why};
  };
  return {
      rule("No plugin found|Plugin ?: (?:Could not find|Plugin load|Failed to find|Most recent)|"
           R"(libnccl-\w+\.so: cannot open)",
           "plugins are optional"),
      rule("Failed to open lib(?:ibverbs|mlx5)|NET/IB ?: No device found",
           "InfiniBand matters only between hosts that have it"),
      rule("libibverbs: Warning: (?:couldn.t (?:load driver|open config)|no userspace)",
           "a provider for an adapter that is not in use"),
      rule("NET/OFI .*(?:nitialization failed|Unable to find a protocol|Failed to initialize)",
           "without EFA, NCCL goes on to its own network code"),
      rule("Could not enable P2P|P2P is disabled between connected GPUs",
           "NCCL takes shared memory instead"),
      rule("cuMem host allocations do not appear to be working", "NCCL takes /dev/shm instead"),
      rule("Proceeding without NVLS support", "NCCL goes on without NVLS"),
      rule("used by this process (?:is|are) currently unknown|Guessing device ID based on",
           "PyTorch guesses the GPU from the rank, which is usually right"),
      rule("MKL_THREADING_LAYER=INTEL is incompatible", "this concerns CPU threading only"),
      rule(R"(destroy_process_group\(\) was not called|process group has NOT been destroyed)",
           "the program left out its clean-up"),
      rule("errno: 97 - Address family not supported", "PyTorch falls back from IPv6 to IPv4"),
  };
}

Rules outcome_rules() {
  return {
      {Clue::error, R"(Traceback \(most recent|\w(?:Error|Exception): |terminate called)"},
      {Clue::error, "unhandled (?:cuda|system)|NCCL [Ee]rror|CUDA error: |Test (?:\\w+ )?fail"},
      {Clue::error, R"(Segmentation fault|Bus error|core dumped|\bKilled\b|srun: error|NVRM: Xid)"},
      {Clue::error,
       R"(failed \(exitcode|Watchdog caught|DUE TO TIME LIMIT|non-zero (?:status|exit))"},
      {Clue::warning, "NCCL WARN"},
      {Clue::interrupt, R"(\^C|KeyboardInterrupt)"},
      {Clue::init, R"(Init (?:START|COMPLETE)|nRanks \d+ nNodes)"},
      {Clue::step, R"((?i)(?:\b|_)(?:step|iter|iteration)[ :=\[]+0*[1-9]|loss['"]?[ :=]+\d)", "",
       R"(nThread|--\w|(?:max|log|save|eval|warmup)_(?:step|iter))"},
      {Clue::step, R"(\b[1-9]\d*/\d+ \[\d+:\d\d)", "", "Loading"},
      {Clue::step, R"(\d+ +\d+ +(?:float|half|double|bfloat16|u?int\d+) +\S+ +-?\d)"},
      {Clue::step, R"((?i)\bepoch[ :=\[]+(?:[2-9]|1\d))", "", "--"},
      {Clue::side_work,
       R"(\b(?i:map|filter|tokeni[sz]|preprocess|process(?:ing|ed)|download|generating|extract|)"
       R"(evaluating|caching|indexing|converting|saving|writing).*\b[1-9][\d.,]*[kMG]?B?(?:/| of |%))",
       "", "NCCL|Error|100%"},
      {Clue::finished, "Avg bus bandwidth|Out of bounds values : 0 OK|Test passed|is successful!"},
      {Clue::closed, R"(Destroy COMPLETE|\bPASS(?:ED)?\b)"},
      {Clue::finished,
       "(?i)(?:training|job|run) (?:is |has )?(?:complete|finished|done)|finished training|"
       "train_runtime|successfully finished|exits successfully"},
  };
}

Rules part_rules() {
  return {
      {Clue::version, R"(NCCL version:? 2\.\d+\.\d+)"},
      {Clue::interfaces, R"((?:Bootstrap|NET/Socket) ?: Using ?(?:\[\d+\])?[\w.@-]+:|; OOB \S+:)"},
      {Clue::connect_failure,
       R"([Cc]onnect(?: to [\da-f][^ ]*)? returned|onnect to [\da-f][^ ]* failed)"},
      {Clue::connect_failure, R"(Connect: exceeded (?:timeouts|retries)|connect \[[^ ]*\]:\d+: )"},
      {Clue::cuda_failure, "NCCL WARN Cuda failure"},
      {Clue::call_trail, R"(NCCL INFO \S*(?:shm|nvls)\.cc:\d+ (?:\S+ )?-> \d)"},
      {Clue::via_p2p, " via P2P/"},
      {Clue::via_net, " via NET/"},
      {Clue::via_socket, " via NET/Socket|Using network Socket"},
      {Clue::no_verbs, "Failed to open libibverbs|NET/IB ?: No device found"},
      {Clue::iommu, R"(IO_PAGE_FAULT|DMAR: \[DMA (?:Read|Write)|ACSCtl:.*(?:Redir|SrcValid)\+)"},
      {Clue::peer_access, R"((?i)(?:peer access|access_?peer|can access peer).*\b(?:yes|true)\b)"},
      {Clue::wrong_data, R"(Out of bounds values : [1-9]\d* FAILED)"},
      {Clue::wrong_copy,
       R"((?i)cop(?:y|ied).*(?:mismatch|differ|corrupt|verification failed|fail\w* verif)|)"
       R"((?:allclose|equal)\S*[ :=]+false)"},
      {Clue::timeout, R"(Watchdog caught collective operation timeout: Work\w+\()"},
      {Clue::store_timeout, "retrieving ncclUniqueId.*(?i:timeout)|in store based barrier"},
      {Clue::data_parallel, R"(\bDataParallel\b|parallel.data_parallel\.py)"},
      {Clue::gather, R"((?:data_parallel|scatter_gather|comm)\.py\W+line \d+, in gather)"},
      {Clue::batch, R"((?i)\bbatch[-_ ]?size['"]?[ =:]+\d)", "", "(?i)per[-_ ](?:device|gpu)"},
      {Clue::gpu_count, R"((?i)(?:device_count(?:\(\))?|\bn(?:um)?_gpus?)[ =:]+\d|\b\d+ GPUs)"},
      {Clue::gpu_row, R"(\d, \d+ %, \d+ MiB)"},
  };
}

}  // namespace

const std::vector<Rule>& rule_table() {
  static const Rules table = [] {
    Rules all;
    for (const auto group : {cause_rules, lead_rules, harmless_rules, outcome_rules, part_rules}) {
      append(all, group());
    }
    return all;
  }();
  return table;
}

}  // namespace ncclstress
