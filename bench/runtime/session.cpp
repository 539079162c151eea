#include "bench/runtime/session.hpp"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "bench/gpu/errors.hpp"
#include "common/clock.hpp"

namespace ncclstress::bench {
namespace {

std::vector<int> first_ranks(int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

}  // namespace

Session::Session(Backend& backend, Job job, Coordinator coordinator)
    : backend_(backend),
      job_(std::move(job)),
      coordinator_(std::move(coordinator)),
      injector_(job_),
      world_{first_ranks(size())} {}

void Session::open_devices() {
  for (const int index : job_.local_ranks) {
    const progress::CallingRank calling_rank(index);
    const Member& member = job_.members.at(index);
    devices_.push_back(backend_.open(member.ordinal, index));
    if (job_.default_stream) devices_.back()->use_default_stream();
    ranks_.push_back({index, member.device, devices_.back().get()});
    progress::finished();
  }
}

void Session::connect() {
  each_rank([this](const Rank& rank) { injector_.interrupt(rank); });
  world_.communicator = connect_ranks(world_.members);
  coordinator_.rendezvous.met = [] {};
}

void Session::close() {
  each_rank([this](const Rank& rank) { injector_.interrupt(rank); });
  close_communicators();
}

void Session::close_communicators() {
  begin_host_step();
  // Plain buffers are freed faster by the exit of the process.
  if (arena_.kind != BufferKind::plain) release_arena();
  if (subset_) std::exchange(subset_, nullptr)->close();
  subset_size_ = 0;
  for (const auto& [key, group] : std::exchange(groups_, {})) {
    if (group.communicator) group.communicator->close();
    progress::finished();
  }
  world().close();
}

void Session::reconnect() {
  barrier_max({});  // a rank that closed sooner would cut off one that is still receiving
  close_communicators();
  progress::finished();
  world_.communicator = connect_ranks(world_.members);
}

void Session::reseed(std::uint64_t seed) {
  job_.seed = seed;
  operations_ = 0;
}

const Rank* Session::find(int rank) const {
  const auto found = std::ranges::find(ranks_, rank, &Rank::index);
  return found == ranks_.end() ? nullptr : &*found;
}

std::unique_ptr<Communicator> Session::connect_ranks(const std::vector<int>& members) {
  begin_host_step();
  const std::string prefix = std::to_string(communicators_made_++) + '/';
  if (!job_.topology.empty() && std::ssize(members) != size())
    throw Unavailable("with P2P off, ranks that share a GPU cannot make a smaller communicator");
  std::vector<Rank> local;
  for (int member = 0; member < std::ssize(members); ++member) {
    if (const Rank* rank = find(members[member]))
      local.push_back({member, rank->device_id, rank->device});
  }
  if (local.empty()) return nullptr;
  const Rendezvous& shared = coordinator_.rendezvous;
  const Rendezvous rendezvous{
      .put = [&](const auto& key, const auto& data) { shared.put(prefix + key, data); },
      .get = [&](const auto& key) { return shared.get(prefix + key); },
      .met = shared.met,
      .ifname = job_.ifname};
  auto communicator = backend_.connect(local, static_cast<int>(members.size()), rendezvous);
  progress::finished();
  return communicator;
}

Communicator* Session::first(int count) {
  if (count == size()) return &world();
  if (count != subset_size_) {
    if (subset_) std::exchange(subset_, nullptr)->close();
    subset_ = connect_ranks(first_ranks(count));
    subset_size_ = count;
  }
  return subset_.get();
}

Groups Session::groups(const GroupSet& set) {
  if (set.name == kAllRanks) return all_ranks();
  Groups local;
  for (const std::vector<int>& members : set.groups) {
    const std::pair key(set.name, members);
    if (!groups_.contains(key)) groups_.emplace(key, Group{members, connect_ranks(members)});
    if (const Group& group = groups_.at(key); group.communicator) local.push_back(&group);
  }
  return local;
}

std::vector<Memory> Session::allocate(BufferKind kind, std::uint64_t bytes, const Groups& groups) {
  std::vector<Memory> buffers(ranks_.size());
  for (const Group* group : groups) {
    std::vector<Memory> allocated = group->communicator->allocate(kind, bytes);
    auto next = allocated.begin();
    for (const int member : group->members) {
      if (const Rank* rank = find(member)) buffers[rank - ranks_.data()] = std::move(*next++);
    }
  }
  return buffers;
}

Arena& Session::arena(BufferKind kind, std::uint64_t bytes, const Groups& groups) {
  const Groups owners = kind == BufferKind::plain ? all_ranks() : groups;
  if (arena_.kind != kind || arena_.bytes < bytes || arena_.groups != owners) {
    release_arena();
    Arena fresh{kind, bytes, owners};
    // A library refuses to register a buffer only after all ranks have asked for it.
    require_everywhere([&] { fresh.send = allocate(kind, bytes, owners); });
    require_everywhere([&] { fresh.receive = allocate(kind, bytes, owners); });
    arena_ = std::move(fresh);
  }
  return arena_;
}

Bytes Session::host_buffer(const Rank& rank, std::uint64_t bytes) {
  Memory& buffer = host_buffers_[{rank.index, bytes}];
  if (!buffer) {
    buffer = rank.device->allocate_pinned(bytes);
    progress::finished();
  }
  return {buffer.get(), bytes};
}

std::vector<PeerAccess> Session::access_peers(int first, int second) const {
  const Rank* one = find(first);
  const Rank* other = find(second);
  if (one == nullptr || other == nullptr) return {};
  return {one->device->access_peer(*other->device), other->device->access_peer(*one->device)};
}

std::uint64_t Session::take_operations(std::uint64_t count) {
  return std::exchange(operations_, operations_ + count);
}

void Session::begin_host_step() {
  ++step_;
  for (std::size_t i = 0; i < ranks_.size(); ++i) progress::started(i, step_);
}

void Session::note_arrivals() {
  for (std::size_t i = 0; arrival_ && i < ranks_.size(); ++i) {
    if (ranks_[i].device->passed(*arrival_)) progress::started(i, step_);
  }
}

std::vector<std::uint64_t> Session::barrier_max(const std::vector<std::uint64_t>& values) {
  begin_host_step();
  return alone() ? values : coordinator_.barrier_max(values);
}

double Session::longest(double seconds) {
  return static_cast<double>(barrier_max({static_cast<std::uint64_t>(seconds * 1e9)}).at(0)) / 1e9;
}

void Session::require_everywhere(const std::function<void()>& check) {
  try {
    check();
  } catch (const Unavailable&) {
    barrier_max({1});
    throw;
  }
  if (barrier_max({0}).at(0) != 0)
    throw Unavailable("");  // the worker that knows the reason reports it
}

void Session::require(const Message& message, Primitive primitive, int ranks) {
  require_everywhere([&] { backend_.require(message, primitive, ranks); });
}

// This spins, because a blocking wait would add its wake-up time to the gap between ranks. Once the
// wait is long, it also checks for errors and for which ranks have arrived, and it leaves the CPU
// to NCCL's threads.
void Session::wait_until(const std::function<bool()>& done, double began) {
  constexpr double kPatience = 0.05;
  while (!done()) {
    if (now() - began < kPatience) {
      std::this_thread::yield();
      continue;
    }
    note_arrivals();
    if (world_.communicator) world().poll();
    if (subset_) subset_->poll();
    for (const auto& [key, group] : groups_) {
      if (group.communicator) group.communicator->poll();
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void Session::wait() {
  const double began = now();
  for (const Rank& rank : ranks_) wait_until([&rank] { return rank.device->idle(); }, began);
}

void Session::enqueue_alignment() {
  if (alignment_buffers_.empty()) {
    alignment_buffers_ = world().allocate(BufferKind::plain, sizeof(float));
  }
  world().group([this] {
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      std::byte* buffer = alignment_buffers_[i].get();
      world().enqueue(ranks_[i].index, {.send = buffer, .receive = buffer, .count = 1});
    }
  });
}

// A slowed rank idles for its share of the time that its own clock shows, and then ends again.
void Session::slow_down(const Slowdowns& slowed) {
  for (const auto& [share, device] : slowed) {
    wait_until([slow = device] { return slow->passed(Mark::end); }, now());
    const std::chrono::duration<double> idle(share *
                                             device->seconds_between(Mark::start, Mark::end));
    device->stall(std::chrono::duration_cast<std::chrono::nanoseconds>(idle));
    device->mark(Mark::end);
  }
}

Timing Session::time(const std::function<void()>& enqueue, Start start) {
  const bool align = start.aligned && !alone() && backend_.asynchronous();
  wait();
  barrier_max({});
  if (injector_.phase() == Phase::collective) {
    each_rank([this](const Rank& rank) { injector_.interrupt(rank); });
  }
  Slowdowns slowed;
  for (const Rank& rank : ranks_) {
    if (const double share = injector_.slowdown(rank); share > 0)
      slowed.emplace_back(share, rank.device);
  }
  ++step_;
  arrival_ = align ? Mark::arrival : Mark::start;
  if (align) {
    for (const Rank& rank : ranks_) rank.device->mark(Mark::arrival);
    enqueue_alignment();
  }
  const auto longer_us = static_cast<std::size_t>(start.longer_pause_s * 1e6);
  const std::chrono::microseconds pause(
      start.primed && backend_.asynchronous() ? 200 + 30 * ranks_.size() + longer_us : 0);
  if (pause.count() > 0) {
    for (const Rank& rank : ranks_) rank.device->stall(pause);
  }
  for (const Rank& rank : ranks_) rank.device->mark(Mark::start);
  if (!backend_.asynchronous()) note_arrivals();
  const double launched = now();
  enqueue();
  Timing timing{.launch_s = now() - launched};
  for (const Rank& rank : ranks_) rank.device->mark(Mark::end);
  slow_down(slowed);
  wait();
  arrival_.reset();
  progress::finished();

  for (const Rank& rank : ranks_)
    timing.local_s.push_back(rank.device->seconds_between(Mark::start, Mark::end));
  timing.slowest_s = longest(std::ranges::max(timing.local_s));
  return timing;
}

}  // namespace ncclstress::bench
