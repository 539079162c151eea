#include "harness/analysis/logs/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/lists.hpp"
#include "harness/causes/xids.hpp"

namespace ncclstress {
namespace {

using Rules = std::vector<Rule>;

// CUDA failures that NCCL itself ignores are logged at INFO.
constexpr const char* kIgnored = "NCCL INFO";

// Old releases of NCCL give the reason on a line of its own.
constexpr const char* kShmRefused =
    "shm_open failed ?: (?:Permission denied|Read-only file system|Too many open files)";

Rules cause_rules() {
  static const std::string kHardwareXid =
      fmt::format(R"(\bXid(?: \([^)]*\))?:? (?:{})\b)", fmt::join(kHardwareXids, "|"));
  const auto rule = [](Cause cause, const char* pattern, const char* unless = nullptr) {
    return Rule{LineKind::cause, pattern, "", unless, cause};
  };
  const auto with_own_fix = [](Cause cause, const char* pattern, const char* fix,
                               const char* unless = nullptr) {
    return Rule{LineKind::cause, pattern, fix, unless, cause};
  };
  return {
      rule(Cause::gpu_hardware_fault, kHardwareXid.c_str()),
      // Only the text tells whether an error of NVLink 5 is fatal.
      rule(Cause::gpu_hardware_fault, R"(\bXid(?: \([^)]*\))?:? (?:14[4-9]|150)\b.* Fatal\b)"),
      // It was also fatal if it ended a process. Xid 145 may only follow from the end of a peer.
      rule(Cause::gpu_hardware_fault, R"(caused by previous Xid (?:14[46-9]|150)\b)"),
      rule(Cause::gpu_hardware_fault, R"(SXid \([^)]*\): \d+, Fatal)"),
      rule(Cause::gpu_hardware_fault, "fallen off the bus|GPU is lost|GPU requires reset"),
      rule(Cause::gpu_hardware_fault, "NVRM: .*NV_ERR_RESET_REQUIRED"),
      rule(Cause::gpu_hardware_fault,
           "GSP RPC error.*needs to be reset|Timeout.* waiting for RPC (?:response )?from GPU\\d* "
           "GSP"),
      rule(Cause::gpu_hardware_fault, "Unable to determine the device handle for GPU"),
      rule(Cause::gpu_hardware_fault, R"(nvmlDeviceGetHandleByIndex\w*\(\).*: Unknown Error)"),
      rule(Cause::gpu_hardware_fault,
           "(?i)uncorrectable (?:ECC|NVLink) error (?:encountered|detected)"),
      rule(Cause::gpu_hardware_fault,
           "cudaError(?:ECC|Nvlink)Uncorrectable|(?:ECC|NVLINK)_UNCORRECTABLE\\b", "DCGM"),
      rule(Cause::gpu_hardware_fault, "P2P is disabled between NVLINK connected GPUs", kIgnored),
      rule(Cause::p2p_corruption, R"(Verification error @ element \d+)"),
      rule(Cause::shm_too_small,
           "Error while creating shared memory segment|failed to extend /dev/shm",
           "Permission denied|Read-only file system|Too many open files"),
      rule(Cause::shm_too_small,
           "posix_fallocate failed|insufficient shared memory|out of shared memory"),
      rule(Cause::shm_too_small, "unable to (?:write to file </torch_|allocate shared memory)"),
      rule(Cause::cumem_host_numa, R"(attaching to shared memory segment .*\(size 0\))"),
      rule(Cause::wrong_interface, "no socket interface found|NET/Socket ?: no interface found"),
      rule(Cause::wrong_interface, "No (?:usable listening|IP) interface found"),
      rule(Cause::wrong_interface,
           "No interface found in the same subnet|Unable to find address for: "),
      rule(Cause::duplicate_gpu, "Duplicate GPU detected|Multiple Ranks are using the same GPU"),
      rule(Cause::driver_too_old, "driver version is insufficient|cudaErrorInsufficientDriver"),
      rule(Cause::driver_too_old,
           "NVIDIA driver on your system is too old|requires a newer CUDA driver"),
      rule(Cause::driver_too_old, R"(CUDA Driver version found is \d+\. Minimum requirement)"),
      rule(Cause::driver_too_old, "PTX was compiled with an unsupported toolchain"),
      rule(Cause::driver_too_old, "unsatisfied condition: cuda>="),
      rule(Cause::driver_mismatch, "[Dd]river/library version mismatch|NVRM: API mismatch"),
      rule(Cause::driver_mismatch, R"(kernel version [\d.]+ does not match DSO version)"),
      rule(Cause::driver_mismatch, "unsupported display driver / cuda driver combination"),
      rule(Cause::driver_mismatch, "forward compatibility was attempted on non supported HW"),
      rule(Cause::nccl_version_mismatch, "Mismatched NCCL version|NCCL version mismatch"),
      rule(Cause::nccl_version_mismatch,
           "pplication was compiled with (?:too old version of )?NCCL"),
      rule(Cause::nccl_version_mismatch, "undefined (?:symbol:? |reference to .)p?nccl[A-Z]"),
      rule(Cause::fabric_manager,
           "system not yet initialized|cudaErrorSystemNotReady|SYSTEM_NOT_READY"),
      rule(Cause::fabric_manager, R"(Failed to bind NVLink SHARP \(NVLS\))",
           "NCCL INFO|Proceeding"),
      rule(Cause::fabric_manager, "fabric manager .* don.t match with driver version"),
      rule(Cause::memlock_limit,
           R"(ibv_(?:reg_mr|reg_dmabuf_mr|create_cq|create_qp)\w*(?:\(\))? failed)"
           R"((?:.*Cannot allocate memory|\s*$))"),
      rule(Cause::memlock_limit, R"(RLIMIT_MEMLOCK is \d+ bytes)"),
      rule(Cause::ib_unreachable,
           R"(Got completion.*(?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR))"),
      rule(Cause::ib_unreachable,
           R"(ibv_modify_qp failed(?:.*(?:timed out|unreachable)| with (?:101|110|113)\b))",
           "retrying"),
      // UCX, Mooncake and NVSHMEM use the same adapters as NCCL.
      rule(Cause::ib_unreachable,
           "[Tt]ransport retry count(?:er)? exceeded|status: 110 ibv_modify_qp failed"),
      with_own_fix(Cause::ib_unreachable,
                   "ibv_modify_qp failed.*(?:No such device|No data available)",
                   "The adapter has no usable address for this connection. On RoCE, run show_gids "
                   "inside the job: the GID in use must belong to an interface that the job can "
                   "see. Correct NCCL_IB_GID_INDEX and NCCL_IB_HCA, or give the container the "
                   "host's network.",
                   "retrying"),
      rule(Cause::peer_mapping_limit,
           "peer mapping resources exhausted|TooManyPeers|TOO_MANY_PEERS", kIgnored),
      rule(
          Cause::gpu_out_of_memory, R"((?:(?i:cuda)|\bcu[A-Z]|cublas).*out of memory)",
          R"(NCCL INFO|more than 1EB|)"
          R"(\b(?:[Ii]f you|[Tt]o avoid|[Tt]o prevent|[Ii]n case of|may|might|can) .*out of memory)"),
      rule(Cause::gpu_out_of_memory,
           R"(CUDA out of memory\. Tried to allocate \d|CUDA error: out of memory)", kIgnored),
      // XLA quotes NCCL with words that look like advice.
      rule(Cause::gpu_out_of_memory,
           "Out of memory error on GPU|Last NCCL warning.*Cuda failure.*out of memory"),
      rule(Cause::gpu_out_of_memory,
           R"(\bHIP out of memory|RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor|)"
           R"(RESOURCE_EXHAUSTED: Failed to allocate .* on device)"),
      // Inference servers plan their memory, and stop before an allocation can fail.
      with_own_fix(Cause::gpu_out_of_memory,
                   "No available memory for the cache blocks|"
                   "larger than the (?:available KV cache memory|maximum number of tokens that)|"
                   "Not enough memory.* --mem-fraction-static",
                   "The model leaves too little memory for the KV cache. Shorten the context, use "
                   "more GPUs, or raise the server's share of the memory (--gpu-memory-utilization "
                   "in vLLM, --mem-fraction-static in SGLang). nvidia-smi shows whether another "
                   "process holds the memory."),
      rule(Cause::gpu_out_of_memory, "Free memory on device .* is less than desired"),
      rule(Cause::gpu_out_of_memory, "Failed to CUDA [cm]alloc|CUDA_ERROR_OUT_OF_MEMORY"),
      rule(Cause::gpu_out_of_memory, "cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED"),
      rule(Cause::collective_mismatch,
           "Detected mismatch between collectives|collective mismatch error|"
           "Mismatched collective detected"),
      rule(Cause::collective_mismatch,
           R"(message truncated :(?: receiving \d+ bytes instead of|\s*$))"),
      rule(Cause::collective_mismatch, "DDP expects same model across all ranks",
           "inconsistent 0 params"),
      rule(Cause::collective_mismatch, "appears not to match (?:sizes|strides) of the same param"),
      rule(Cause::collective_mismatch, R"(op\.preamble\.length <= op\.nbytes)"),
      rule(Cause::slow_init_jit, R"(Init timings.*\(kernels [1-9]\d+\.)"),
      rule(
          Cause::spawn_in_notebook,
          R"(Can.t get attribute .* on <module .__main__. \((?:built-in|<class .*BuiltinImporter))"),
      rule(
          Cause::host_out_of_memory,
          R"([Oo]ut of memory: Kill|\d+ oom[-_]kill event|oom-kill:|invoked oom-killer|\bOOMKilled)",
          R"(OOMKilled\W+false|\b0 oom)"),
      rule(
          Cause::host_out_of_memory,
          R"(tasks? [\d,-]+: Out Of Memory|Exceeded (?:job|step) memory limit|State: OUT_OF_MEMORY|)"
          R"(TERM_MEMLIMIT|PBS: job killed: v?mem )"),
      // These are from PBS, HTCondor, Grid Engine and Kubernetes.
      rule(Cause::host_out_of_memory,
           "has exceeded memory allocation|has gone over (?:cgroup )?memory limit|"
           "exceeds job hard limit .h_(?:vmem|rss)|The node was low on resource: memory"),
      rule(Cause::host_out_of_memory,
           "killed due to (?:the node running low on memory|memory pressure)"),
      rule(
          Cause::host_out_of_memory,
          R"(DefaultCPUAllocator: (?:can.t allocate|not enough) memory|)"
          R"(OSError: \[Errno 12\] Cannot allocate memory|(?:^|[ .]|_Array)MemoryError(?:: \S|$))"),
      // An agent that finds the store already running only warns that it cannot bind.
      rule(Cause::port_in_use,
           R"((?:Error|ERROR|Exception)\b.*(?:[Aa]ddress already in use|EADDRINUSE)|)"
           R"(failed to listen on any local network address.*(?:in use|EADDRINUSE))",
           R"(NCCL (?:INFO|WARN)|\[W\d* |WARNING)"),
      rule(Cause::port_in_use,
           R"(Error: .*(?:is used by a process already|[Pp]ort (?:\d+ )?is already in use))"),
      rule(Cause::network_plugin_error,
           "NET/OFI .*(?:completed with error|Operation with NULL context|"
           "Unable to (?:register|retrieve completion))",
           kIgnored),
      // PyTorch repeats NCCL's last warning without its prefix.
      rule(Cause::network_plugin_error, "NET/OFI .*(?i:fail|error|unable|couldn.t|invalid)",
           "NCCL (?:INFO|WARN|TRACE)|nitialization failed"),
      rule(Cause::network_plugin_error, "network (?:AWS Libfabric|OFI|Libfabric) not found"),
      with_own_fix(
          Cause::network_plugin_error, "Failed to initialize any NET plugin",
          "NCCL could start no network. Check that the one in NCCL_NET, if that is set, is "
          "installed and can reach its adapters on this host. NCCL_DEBUG=INFO shows why "
          "each one failed."),
      // libfabric ends the process after these, so the plugin cannot report them.
      rule(Cause::network_plugin_error,
           "Unable to write to EQ: |EFA provider has encountered an internal error"),
      rule(Cause::cuda_kernel_fault,
           "illegal memory access was encountered|device-side assert triggered|"
           "cudaError(?:IllegalAddress|MisalignedAddress|Assert)\\b|CUDA_ERROR_ILLEGAL_ADDRESS|"
           "(?i:cuda).*misaligned address",
           kIgnored),
      rule(Cause::cuda_kernel_fault,
           R"(block: \[\d+,\d+,\d+\], thread: \[\d+,\d+,\d+\] Assertion)"),
      rule(Cause::no_kernel_image,
           "no kernel image is available|cudaErrorNoKernelImageForDevice|"
           "CUDA_ERROR_NO_BINARY_FOR_GPU",
           kIgnored),
      rule(
          Cause::invalid_device,
          "invalid device ordinal|Invalid (?:device id|CUDAPlace)|device >= 0 && device < num_gpus",
          "NCCL (?:INFO|WARN)|Cuda failure"),
      rule(Cause::invalid_device,
           "(?:Error|failure).*(?:No CUDA GPUs are available|no CUDA-capable device is detected|"
           "only supported with GPUs, no GPUs found|Found no NVIDIA driver)",
           "Warning|WARNING|cuInit"),
      rule(Cause::invalid_device, "nvidia-container-cli: device error: .*unknown device"),
      rule(Cause::ddp_unused_parameters,
           "Expected to have finished reduction in the prior iteration|"
           "has parameters that were not used in producing (?:the )?loss|"
           "outputs derived from the module parameters must participate"),
      rule(Cause::nccl_not_loadable,
           R"(libnccl\.so[.\d]*: cannot open shared object|(?:Failed|Unable) to load NCCL library|)"
           R"(Cannot find libnccl\.so|libnccl\.so[.\d]* not found in library)",
           "NCCL INFO|dso_loader"),
  };
}

// Messages that fit several causes, with the most informative first.
Rules lead_rules() {
  const auto rule = [](const char* pattern, const char* next_step, const char* unless = nullptr) {
    return Rule{LineKind::lead, pattern, next_step, unless};
  };
  return {
      rule("by OOM killer|exitcode *: -9\\b|[Ss]ignal 9 |signal SIGKILL",
           "A process was killed, often because host memory ran out: look for oom-kill in dmesg.",
           "Sending process"),
      rule(R"(illegal instruction was|\): (?:13|31|43), pid)",
           "A kernel faulted, usually the application's own: CUDA_LAUNCH_BLOCKING=1 finds it."),
      rule("unspecified launch failure|NVRM: Xid|over nvlink or a hardware error",
           "The GPU reported an error: look up the Xid numbers in dmesg."),
      rule("Cannot re-initialize CUDA in forked subprocess",
           "A forked process used CUDA: start it with the spawn method, or keep CUDA out of the "
           "data loader's workers."),
      rule("invalid device function|named symbol not found|device kernel image is invalid",
           "A library may lack code for this GPU's architecture: check what it was built for."),
      rule("is/are busy or unavailable|devices are busy or unavailable",
           "Check nvidia-smi for an exclusive compute mode and for other processes."),
      rule("invalid device ordinal",
           "A rank chose a GPU that it cannot see: check CUDA_VISIBLE_DEVICES and the rank count."),
      rule(R"(\b(?:FAIL|INCONCLUSIVE|INTERRUPTED): \d+ ok)",
           "This is the screen output of ncclstress: explain its .jsonl result file instead."),
      rule("inconsistent 0 params|allocate more than 1EB",
           "A collective returned nonsense: the ranks made different calls, one timed out, or the "
           "path between the GPUs is broken."),
      rule("doesn.t have NCCL built in|not compiled with CUDA",
           "Install a build of PyTorch that has CUDA and NCCL."),
      rule(R"(lib(?:cu|nv)\w+\.so[.\d]*: (?:cannot open|undefined symbol))",
           "A CUDA library is missing or of another version: check LD_LIBRARY_PATH.",
           "NCCL INFO|dso_loader|WARNING"),
      rule("Too many open files", "Raise the limit on open files (ulimit -n)."),
      rule(kShmRefused, "Check that the job's user can create files in /dev/shm."),
      rule("Address already in use|EADDRINUSE", "Another job holds the port: change MASTER_PORT."),
      rule("Error while attaching to shared memory segment",
           "A segment vanished: its owner may have failed first, or systemd's RemoveIPC took it."),
      rule(R"(MNNVL .* is available but not)",
           "Check the IMEX service, or set NCCL_MNNVL_ENABLE=0."),
      rule("peer access is not supported between these two devices",
           "These GPUs cannot reach each other's memory: try NCCL_P2P_DISABLE=1.", kIgnored),
      rule("Try selecting NICs of only one|Detected mixed local Net device counts",
           "The ranks use different network adapters: list adapters of one kind in NCCL_IB_HCA."),
      rule("Bootstrap Root : rank \\d+ of \\d+ ranks has already checked in",
           "Two processes have the same rank: check the node rank that each host was given."),
      rule(R"(with family \d+ is neither|Message truncated : received|wrong type \d+ != \d+|)"
           "Bootstrap Root : mismatch in",
           "The ranks misread each other: check that all use one NCCL version and one interface."),
      rule("NET/IB.*(?:async|event).*(?:port error|local catastrophic error)",
           "An InfiniBand or RoCE adapter reported its own fault, or lost its link. On that host, "
           "read dmesg, check the port with ibstat, and check its cable."),
      rule("libfabric:.*<warn> .*(?:Unable to register|[Cc]annot allocate)",
           "libfabric could not get or pin memory: check ulimit -l inside the job."),
      rule(R"(ibv_\w+(?:\(\))? failed|Got completion (?:with|from)|async fatal event)",
           "Look for the first InfiniBand error on the peer, and check the ports with ibstat."),
      rule("client socket has timed out|Timed out .*waiting for clients|RendezvousTimeoutError",
           "Not every rank reached the rendezvous: check MASTER_ADDR, its port and the firewall."),
      rule("Connection (?:closed|reset) by|Connection refused|remote process exited|"
           "connection abort",
           "A peer went away or never listened: its own log should hold the first error.",
           "retrying|by localRank"),
      rule("Segmentation fault|SIGSEGV|(?:exitcode *:|return code =) -11\\b",
           "A process crashed in native code: PYTHONFAULTHANDLER=1 or a core dump shows where."),
      rule(
          kUnplacedLackOfMemory,
          "Memory ran out, on a GPU or on the host: watch nvidia-smi and free while the job runs."),
      rule(kServerWatchdog,
           "A step of the server did not end in time: py-spy dump shows where each worker waits."),
      rule("Watchdog caught collective|monitoredBarrier|watchdog got stuck",
           "Find the rank that did not arrive: py-spy dump shows where each one waits, and "
           "TORCH_DISTRIBUTED_DEBUG=DETAIL checks that their collectives match."),
  };
}

Rules harmless_rules() {
  const auto rule = [](const char* pattern, const char* why) {
    return Rule{LineKind::harmless, pattern, why};
  };
  return {
      rule("No plugin found|Plugin ?: (?:Could not find|Plugin load|Failed to find|Most recent)|"
           R"(libnccl-\w+\.so: cannot open)",
           "plugins are optional"),
      rule("Failed to open lib(?:ibverbs|mlx5)|NET/IB ?: No device found",
           "InfiniBand matters only between hosts that have it"),
      rule("libibverbs: Warning: (?:couldn.t (?:load driver|open config)|no userspace)",
           "a provider for an adapter that is not in use"),
      rule("NET/OFI .*(?:nitialization failed|Unable to find a protocol|Failed to initialize|"
           "Initializing plugin failed)",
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
      rule("If you are running out of memory", "this is only advice"),
      rule("Connection closed by localRank", "NCCL prints this when it closes a communicator"),
      rule("couldn.t chdir to .*going to /tmp instead", "Slurm starts the task in /tmp instead"),
      rule("errno: 97 - Address family not supported", "PyTorch falls back from IPv6 to IPv4"),
  };
}

Rules part_rules() {
  return {
      {LineKind::version, R"(NCCL version:? 2\.\d+\.\d+)"},
      {LineKind::node_count, R"(\b(?:nnodes|num_nodes|num_machines)[ =]+(?:[2-9]|1\d))"},
      {LineKind::wsl, "microsoft-standard|/usr/lib/wsl/|\\bWSL2?\\b"},
      {LineKind::plugin_warning, "NCCL WARN NET/OFI .*(?i:fail|error|unable|couldn.t)"},
      {LineKind::plugin_given_up,
       "NET/OFI .*(?:nitialization|Initializing plugin) failed|Using network (?:Socket|IB)|"
       "NCCL INFO NET/(?:IB|Socket) ?: (?:Using|No device)"},
      {LineKind::other_device, R"( cudaDev [1-9])"},
      {LineKind::interfaces,
       R"((?:Bootstrap|NET/Socket) ?: Using ?(?:\[\d+\])?[\w.@-]+:|; OOB \S+:)"},
      {LineKind::connect_failure,
       R"([Cc]onnect(?: to [\da-f][^ ]*)? returned|onnect to [\da-f][^ ]* failed|)"
       "WARN Call to connect failed"},
      {LineKind::connect_failure,
       R"(Connect: exceeded (?:timeouts|retries)|connect \[[^ ]*\]:\d+: )"},
      {LineKind::cuda_failure, "NCCL WARN Cuda failure"},
      {LineKind::call_trail, R"(NCCL INFO \S*(?:shm|nvls)\.cc:\d+ (?:\S+ )?-> \d)"},
      {LineKind::via_p2p, " via P2P/"},
      {LineKind::via_net, " via NET/"},
      {LineKind::via_socket, " via NET/Socket|Using network Socket"},
      {LineKind::no_verbs, "Failed to open libibverbs|NET/IB ?: No device found"},
      {LineKind::shm_refused, kShmRefused},
      {LineKind::huge_allocation, R"(Tried to allocate \d{4,}\.\d+ GiB)"},
      {LineKind::iommu,
       R"(IO_PAGE_FAULT|DMAR: \[DMA (?:Read|Write)|ACSCtl:.*(?:Redir|SrcValid)\+)"},
      {LineKind::peer_access,
       R"((?i)(?:peer access|access_?peer|can access peer).*\b(?:yes|true)\b)"},
      {LineKind::wrong_data, R"(Out of bounds values : [1-9]\d* FAILED)"},
      {LineKind::wrong_copy,
       R"((?i)cop(?:y|ied).*(?:mismatch|differ|corrupt|verification failed|fail\w* verif)|)"
       R"((?:allclose|equal)\S*[ :=]+false)"},
      {LineKind::timeout, R"(Watchdog caught collective operation timeout: Work\w+\()"},
      {LineKind::store_timeout, "retrieving ncclUniqueId.*(?i:timeout)|in store based barrier"},
      {LineKind::data_parallel, R"(\bDataParallel\b|parallel.data_parallel\.py)"},
      {LineKind::gather, R"((?:data_parallel|scatter_gather|comm)\.py\W+line \d+, in gather)"},
      {LineKind::batch, R"((?i)\bbatch[-_ ]?size['"]?[ =:]+\d)", "", "(?i)per[-_ ](?:device|gpu)"},
      {LineKind::gpu_count, R"((?i)(?:device_count(?:\(\))?|\bn(?:um)?_gpus?)[ =:]+\d|\b\d+ GPUs)"},
      {LineKind::gpu_row, R"(\d, \d+ %, \d+ MiB)"},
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
