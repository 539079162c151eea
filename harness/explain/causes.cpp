#include "harness/explain/causes.hpp"

#include <algorithm>
#include <vector>

namespace ncclstress {
namespace {

// Advice for the versions from `since` up to, but not including, `until`.
struct Advice {
  const char* text;
  int since = 0;
  int until = 1000000;
};

struct Cause {
  const char* id;
  const char* statement;
  std::vector<Advice> fix;
};

const std::vector<Cause>& cause_table() {
  static const std::vector<Cause> table{
      {"p2p-hang",
       "the GPUs connected over P2P, but the first collective never finished",
       {{"Confirm with NCCL_P2P_DISABLE=1. For a lasting repair turn off PCIe ACS and the IOMMU "
         "(or boot with iommu=pt), or change a driver that advertises P2P wrongly."}}},
      {"p2p-corruption",
       "data sent directly between GPUs arrived wrong",
       {{"Turn off the IOMMU and PCIe ACS, or change the driver, and distrust earlier results. "
         "NCCL_P2P_DISABLE=1 protects only NCCL, not a framework's own peer copies."}}},
      {"data-corruption",
       "a collective gave wrong values",
       {{"Distrust what this machine has computed. `ncclstress --sweep` finds the device or path "
         "at fault; unset NCCL_PROTO if it forces LL128."}}},
      {"shm-too-small",
       "a shared memory segment could not be created or extended",
       {{"Enlarge /dev/shm: in Docker --shm-size=1g (or more) or --ipc=host, in Kubernetes an "
         "emptyDir with medium: Memory. Remove stale /dev/shm/nccl-* files."}}},
      {"cumem-host-numa",
       "NCCL's cuMem host buffers do not work here, usually for want of NUMA support",
       {{"Set NCCL_CUMEM_HOST_ENABLE=0 on every rank. For a lasting repair give the container NUMA "
         "support (--cap-add SYS_NICE) and avoid NUMA nodes without memory."},
        {"From 2.26.3 NCCL tests for this and falls back by itself.", 0, 22603}}},
      {"wrong-interface",
       "the network interface in force is missing or unreachable",
       {{"Set NCCL_SOCKET_IFNAME (for Gloo, GLOO_SOCKET_IFNAME) to an interface that every host "
         "can reach, or to lo on one host. `ip -br addr` lists them. An old value may come from "
         "/etc/nccl.conf or ~/.nccl.conf."}}},
      {"connect-blocked",
       "a TCP connection to an ordinary interface timed out or had no route",
       {{"A firewall is the likely reason: allow TCP between the hosts on the ephemeral ports. On "
         "one host, set NCCL_SOCKET_IFNAME=lo."}}},
      {"duplicate-gpu",
       "two ranks use the same GPU",
       {{"Call torch.cuda.set_device(local_rank) before any collective, and start no more "
         "processes on a host than it has GPUs."}}},
      {"driver-too-old",
       "the NVIDIA driver is older than the CUDA version that the library was built for",
       {{"Upgrade the driver, or install an NCCL and a framework built for the CUDA version that "
         "nvidia-smi shows."}}},
      {"driver-mismatch",
       "the NVIDIA kernel module and the driver's libraries are of different versions",
       {{"Reboot after a driver upgrade. In a container, remove driver libraries that were built "
         "into the image."}}},
      {"nccl-version-mismatch",
       "more than one NCCL version is in use",
       {{"Use one NCCL version on every rank, the one that the framework was built for. Remove the "
         "stray copy from pip (nvidia-nccl-*), LD_LIBRARY_PATH or LD_PRELOAD; `ncclstress info` "
         "lists the copies."}}},
      {"fabric-manager",
       "the NVSwitch fabric is not ready",
       {{"Start Fabric Manager (systemctl start nvidia-fabricmanager) in the driver's version; if "
         "it is running, reset the GPUs and restart it, or reboot."},
        {"NCCL_NVLS_ENABLE=0 gets round a failure in NVLS setup, but not CUDA error 802.", 21700}}},
      {"memlock-limit",
       "InfiniBand could not pin memory",
       {{"Make memlock unlimited: ulimit -l unlimited, --ulimit memlock=-1 in Docker, "
         "LimitMEMLOCK=infinity for slurmd. Check `ulimit -l` inside the job."}}},
      {"ib-unreachable",
       "an InfiniBand or RoCE peer did not answer",
       {{"Before NCCL 2.21, set NCCL_IB_GID_INDEX on RoCE to the v2 index that show_gids prints.",
         0, 22100},
        {"From NCCL 2.21, leave NCCL_IB_GID_INDEX unset: NCCL chooses the index.", 22100},
        {"Check the routes between the adapters with ib_write_bw, and name only connected ones in "
         "NCCL_IB_HCA."}}},
      {"ib-socket-fallback",
       "the hosts have InfiniBand, but without verbs NCCL sends over TCP, which is far slower",
       {{"Install libibverbs and its providers (rdma-core, ibverbs-providers), and expose "
         "/dev/infiniband to the container. ibv_devinfo must list the adapters inside the job."}}},
      {"gpu-hardware-fault",
       "a GPU or one of its links failed",
       {{"Take the GPU out of service. Check its power, cooling and seating, then reset it or "
         "reboot; replace it if the fault returns."}}},
      {"peer-mapping-limit",
       "a GPU ran out of peer mappings: over PCIe it can have at most eight peers",
       {{"Expose at most eight GPUs with CUDA_VISIBLE_DEVICES, and stop other users of peer "
         "access, such as Xorg."}}},
      {"gpu-out-of-memory",
       "a GPU ran out of memory",
       {{"Leave room for NCCL: use a smaller batch, or call torch.cuda.empty_cache() before a "
         "communicator's first use. nvidia-smi shows whether another process holds the memory."}}},
      {"collective-mismatch",
       "the ranks called different collectives, or passed different sizes",
       {{"Make every rank issue the same collectives in the same order: look for calls under `if "
         "rank == 0` and for uneven batch counts. TORCH_DISTRIBUTED_DEBUG=DETAIL finds the "
         "call."}}},
      {"slow-rank-timeout",
       "ranks timed out at a barrier while another was still working",
       {{"Do the slow work before the job, or raise the timeout: "
         "init_process_group(timeout=timedelta(hours=2))."}}},
      {"dataparallel-imbalance",
       "nn.DataParallel loads the GPUs unevenly",
       {{"Make the batch a multiple of the GPU count, and compute the loss inside forward so that "
         "GPU 0 gathers less. Prefer DistributedDataParallel."}}},
      {"slow-init-jit",
       "init spent tens of seconds loading kernels, probably while the driver compiled PTX",
       {{"Install or build an NCCL that has native code for this GPU's architecture."}}},
      {"spawn-in-notebook",
       "a spawned process cannot import what a notebook or prompt defined; NCCL is not at fault",
       {{"Move the class or function into an importable module, or run the training as a "
         "script."}}},
      {"none", "the work went ahead, and nothing in the log points to a fault", {}},
      {"inconclusive",
       "the log does not show a cause",
       {{"Run the job again with NCCL_DEBUG=INFO and NCCL_DEBUG_FILE=nccl-%h-%p.log, and explain "
         "every rank's output together with dmesg; or test the machine with `ncclstress "
         "doctor`."}}},
  };
  return table;
}

const Cause* find_cause(const std::string& id) {
  const auto found = std::ranges::find(cause_table(), id, &Cause::id);
  return found == cause_table().end() ? nullptr : &*found;
}

}  // namespace

std::string statement_of(const std::string& cause) {
  const Cause* found = find_cause(cause);
  return found != nullptr ? found->statement : "";
}

std::string fix_for(const std::string& cause, int nccl_version_code) {
  const Cause* found = find_cause(cause);
  if (found == nullptr) return "";
  std::string fix;
  for (const Advice& advice : found->fix) {
    const bool applies = nccl_version_code == 0 ||
                         (nccl_version_code >= advice.since && nccl_version_code < advice.until);
    if (applies) fix.append(fix.empty() ? "" : " ").append(advice.text);
  }
  return fix;
}

}  // namespace ncclstress
