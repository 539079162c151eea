// A worker's part in one case: its ranks, their communicator, and steps timed across all ranks.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "bench/comm/backend.hpp"
#include "bench/runtime/injector.hpp"
#include "bench/runtime/progress.hpp"
#include "protocol/command.hpp"

namespace ncclstress::bench {

// How a worker communicates with the other workers of the case.
struct Coordinator {
  Rendezvous rendezvous;
  // Waits for every worker and returns the elementwise maximum.
  std::function<std::vector<std::uint64_t>(const std::vector<std::uint64_t>&)> barrier_max;
};

// Some ranks of the case, of which at least one is in this worker, and their communicator.
struct Group {
  std::vector<int> members;  // ranks of the case, in their order within the group
  std::unique_ptr<Communicator> communicator;
};
using Groups = std::vector<const Group*>;

// Buffers that the points of a case share. Lists are in the order of Session::ranks().
struct Arena {
  BufferKind kind = BufferKind::plain;
  std::uint64_t bytes = 0;
  Groups groups;  // with whose communicators the buffers are registered
  std::vector<Memory> send;
  std::vector<Memory> receive;
};

// How a timed step starts. Both matter only on a back end whose calls return early.
struct Start {
  // An untimed collective absorbs the skew between processes.
  bool aligned = false;
  // The devices pause before the clock starts, so that the first call is queued by then.
  bool primed = false;
  double longer_pause_s = 0;  // for a step that enqueues other work before its first call
};

struct Timing {
  double slowest_s = 0;         // of all ranks of the case
  std::vector<double> local_s;  // in the order of Session::ranks()
  double launch_s = 0;          // that the host needed to enqueue the work
};

class Session {
 public:
  Session(Backend& backend, Job job, Coordinator coordinator);

  void open_devices();
  void connect();
  // Destroys the communicators, and creates the communicator of all ranks again.
  void reconnect();
  void close();
  // After this call, the test data does not depend on the operations that ran earlier.
  void reseed(std::uint64_t seed);

  const Job& job() const { return job_; }
  Backend& backend() { return backend_; }
  Injector& injector() { return injector_; }
  int size() const { return static_cast<int>(job_.members.size()); }
  const std::vector<Rank>& ranks() const { return ranks_; }
  // Null for another worker's rank.
  const Rank* find(int rank) const;
  // Peer access both ways between two ranks, if both are here. See Device::access_peer.
  std::vector<PeerAccess> access_peers(int first, int second) const;
  // Whether this worker drives every rank.
  bool alone() const { return ranks_.size() == job_.members.size(); }

  Communicator& world() { return *world_.communicator; }
  Groups all_ranks() const { return {&world_}; }
  // The groups of `set` that have a rank in this worker. They are connected at the first call,
  // which all workers must make. Sets of one name share the communicators of the groups that they
  // share.
  Groups groups(const GroupSet& set);
  // The communicator of the first `count` ranks, or null in a worker that has none of them. Only
  // one such communicator is kept.
  Communicator* first(int count);

  // Unless the buffers are plain, `groups` must hold every local rank.
  Arena& arena(BufferKind kind, std::uint64_t bytes, const Groups& groups = {});
  void release_arena() { arena_ = {}; }
  // Pinned memory of the host for a local rank, which later points use again. Throws Unavailable.
  Bytes host_buffer(const Rank& rank, std::uint64_t bytes);
  // A number that no earlier operation of this case had.
  std::uint64_t take_operations(std::uint64_t count);

  template <class Body>
  void each_rank(const Body& body) {
    for (const Rank& rank : ranks_) {
      const progress::CallingRank calling_rank(rank.index);
      body(rank);
    }
  }

  std::vector<std::uint64_t> barrier_max(const std::vector<std::uint64_t>& values);
  // The longest of the times that the workers give.
  double longest(double seconds);
  // Runs `check`. If it throws Unavailable in any worker, this throws it
  // in all of them. Hosts can differ in their libraries and GPUs, and they must skip a point
  // together.
  void require_everywhere(const std::function<void()>& check);

  // Calls `Backend::require` in the same way, so that all workers throw if one does.
  void require(const Message& message, Primitive primitive, int ranks);

  void wait();

  // Starts all ranks together from idle, and times what `enqueue` gives them.
  Timing time(const std::function<void()>& enqueue, Start start = {});
  const char* clock_name() const { return backend_.asynchronous() ? "cuda_event" : "host"; }

 private:
  // Null if none of them is in this worker.
  std::unique_ptr<Communicator> connect_ranks(const std::vector<int>& members);
  std::vector<Memory> allocate(BufferKind kind, std::uint64_t bytes, const Groups& groups);
  void close_communicators();
  void begin_host_step();
  void note_arrivals();
  void enqueue_alignment();
  using Slowdowns = std::vector<std::pair<double, Device*>>;
  void slow_down(const Slowdowns& slowed);
  void wait_until(const std::function<bool()>& done, double began);

  Backend& backend_;
  Job job_;
  Coordinator coordinator_;
  Injector injector_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<Rank> ranks_;
  Group world_;
  std::map<std::pair<std::string, std::vector<int>>, Group> groups_;  // by name and members
  std::unique_ptr<Communicator> subset_;
  int subset_size_ = 0;
  int communicators_made_ = 0;
  Arena arena_;
  std::map<std::pair<int, std::uint64_t>, Memory> host_buffers_;  // by rank and size
  std::vector<Memory> alignment_buffers_;
  std::uint64_t operations_ = 0;
  std::uint64_t step_ = 0;
  std::optional<Mark> arrival_;  // the mark that begins the device step under way
};

}  // namespace ncclstress::bench
