#include "harness/doctor/search.hpp"

#include <algorithm>

#include "common/lists.hpp"
#include "harness/doctor/inquiry.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kMostFaults = 4;
constexpr int kRunsIfCertain = 3;
constexpr int kRunsIfFlaky = 12;
constexpr int kLongPatience = 3;
constexpr int kRunsToCallSlow = 4;

bool within(const Devices& part, const Devices& whole) {
  return std::ranges::includes(whole, part);
}

// Sets that between them hold every device of `devices`, none of which meets the fault.
std::vector<Devices> parts_avoiding(const Fault& fault, const Devices& devices) {
  std::vector<Devices> parts;
  for (const int culprit : fault.culprits) parts.push_back(without(devices, {culprit}));
  if (fault.scope != Scope::count) return parts;
  const auto most = static_cast<std::ptrdiff_t>(fault.witness.devices.size()) - 1;
  for (auto at = devices.begin(); most > 0 && at != devices.end();) {
    const auto end = at + std::min(most, devices.end() - at);
    parts.emplace_back(end - most, end);
    at = end;
  }
  return parts;
}

bool meets(const Fault& fault, const Devices& devices) {
  if (fault.scope == Scope::count) return devices.size() >= fault.witness.devices.size();
  return fault.scope != Scope::unknown && within(fault.culprits, devices);
}

class Search {
 public:
  Search(const Subject& subject, const std::vector<Observation>& history, Diagnosis& diagnosis)
      : subject_(subject), inquiry_(history), diagnosis_(diagnosis) {}

  void run() {
    // A cure would hide a second fault of its kind, so it is adopted only for a second climb.
    do {
      for (const Probe& rung : subject_.ladder) {
        if (rung.rung != Rung::sockets) {
          explore(rung, subject_.devices);
        } else if (!diagnosis_.sockets_work) {
          diagnosis_.sockets_work = !inquiry_.run(rung.on(subject_.devices)).failed();
        }
      }
    } while (adopt_cures());
    diagnosis_.working = working_devices();
    for (Fault& fault : diagnosis_.faults) {
      verify(fault);
      measure_cost(fault);
    }
  }

 private:
  bool is_cured(const Fault& fault) const {
    return !fault.cure.empty() && std::ranges::includes(settings_, fault.cure_settings());
  }

  bool adopt_cures() {
    const std::size_t before = settings_.size();
    for (const Fault& fault : diagnosis_.faults) settings_.merge(fault.cure_settings());
    return settings_.size() > before;
  }

  // Tests the largest subsets of `devices` that meet no known fault.
  void explore(const Probe& rung, const Devices& devices) {
    if (devices.empty() || diagnosis_.gave_up) return;
    for (const Fault& fault : diagnosis_.faults) {
      if (is_cured(fault) || !meets(fault, devices)) continue;
      for (const Devices& part : parts_avoiding(fault, devices)) explore(rung, part);
      return;
    }
    const Probe probe = rung.on(devices).with(settings_);
    if (std::ranges::any_of(diagnosis_.passed, [&](const Probe& passed) {
          return within(devices, passed.devices) && passed.on(devices) == probe;
        })) {
      return;
    }
    const Observation& seen = inquiry_.settle(probe);
    if (!seen.failed()) {
      if (seen.status == Status::ok) diagnosis_.passed.push_back(probe);
      if (seen.laggard) confirm_laggard(probe, *seen.laggard);
      return;
    }
    diagnosis_.gave_up = diagnosis_.faults.size() == kMostFaults;
    if (diagnosis_.gave_up) return;
    Fault& fault = diagnosis_.faults.emplace_back(Fault{probe, probe, seen, seen.paths});
    investigate(fault);
    // Leaving devices out is no way round a fault of all of them.
    if (fault.scope == Scope::count) settings_.merge(fault.cure_settings());
    if (fault.scope != Scope::unknown) explore(rung, devices);
  }

  void confirm_laggard(const Probe& probe, int device) {
    if (contains(diagnosis_.slow_devices, device)) return;
    for (int runs = 1; runs < kRunsToCallSlow; ++runs) {
      if (inquiry_.run(probe).laggard != device) return;
    }
    diagnosis_.slow_devices.push_back(device);
  }

  void investigate(Fault& fault) {
    while (fault.runs < (fault.failures == fault.runs ? kRunsIfCertain : kRunsIfFlaky)) {
      fault.failures += inquiry_.run(fault.original).failed() ? 1 : 0;
      ++fault.runs;
    }
    if (fault.failures == 1) return;
    // The first failure is what drew our attention, so it says nothing about the rate.
    inquiry_.expect_failure_rate(static_cast<double>(fault.failures - 1) / (fault.runs - 1));
    const std::optional<Probe> second_witness = shrink_devices(inquiry_, fault);
    shrink_size(inquiry_, fault);
    if (fault.seen.status == Status::hang && fault.failures == fault.runs) {
      Probe patient = fault.witness;
      patient.patience = kLongPatience;
      fault.only_slow = !inquiry_.run(patient).failed() && !inquiry_.run(patient).failed();
    }
    // Neither of these goes through NCCL.
    if (fault.original.rung == Rung::device || fault.original.rung == Rung::peer_copy) return;
    std::vector<Remedy> remedies = subject_.remedies;
    std::erase_if(remedies,
                  [&](const Remedy& r) { return std::ranges::includes(settings_, r.settings); });
    fault.cure = find_cure(inquiry_, fault.witness, remedies);
    if (fault.cure.empty() && second_witness) {  // the first may hold another fault too
      fault.cure = find_cure(inquiry_, *second_witness, remedies);
      if (!fault.cure.empty()) fault.witness = *second_witness;
    }
    fault.settings_tried = true;
  }

  // The largest set that meets no fault without a cure.
  Devices largest_avoiding(const Devices& devices) const {
    for (const Fault& fault : diagnosis_.faults) {
      if (is_cured(fault) || !meets(fault, devices)) continue;
      Devices best;
      for (const Devices& part : parts_avoiding(fault, devices)) {
        const Devices found = largest_avoiding(part);
        if (found.size() > best.size() || (found.size() == best.size() && found < best)) {
          best = found;
        }
      }
      return best;
    }
    return devices;
  }

  Devices working_devices() const {
    return diagnosis_.gave_up ? Devices{} : largest_avoiding(subject_.devices);
  }

  // On the original case, less whatever the other faults would break.
  void verify(Fault& fault) {
    if (fault.scope == Scope::unknown) return;
    const Devices& working = diagnosis_.working;
    const Probe cured = fault.original.with(settings_);
    if (fault.cure.empty()) {
      if (!working.empty()) fault.proof = prove(inquiry_, fault.original, cured.on(working));
      return;
    }
    const bool shows = meets(fault, working) && working.size() >= fault.witness.devices.size();
    const Probe fixed = cured.on(shows ? working : fault.witness.devices);
    Probe broken = fixed;
    for (const auto& setting : fault.cure_settings()) broken.settings.erase(setting.first);
    fault.proof = prove(inquiry_, broken, fixed);
  }

  // Only devices that work both ways can show what the cure costs.
  void measure_cost(Fault& fault) {
    if (!fault.proof.verified || fault.cure.empty()) return;
    for (const Probe& passed : diagnosis_.passed) {
      if (passed.devices.size() < 2 || passed.on(fault.original.devices) != fault.original)
        continue;
      const auto before = inquiry_.settle(passed).busbw_GBps;
      const auto after = inquiry_.settle(passed.with(fault.cure_settings())).busbw_GBps;
      if (before && after) fault.cost = {passed.devices, *before, *after};
      return;
    }
  }

  const Subject& subject_;
  Inquiry inquiry_;
  Diagnosis& diagnosis_;
  Settings settings_;  // the cures adopted so far
};

}  // namespace

Step next_step(const Subject& subject, const std::vector<Observation>& history) {
  Step step;
  try {
    Search(subject, history, step.diagnosis).run();
  } catch (const Unanswered& unanswered) {
    step.next = unanswered.probe;
  }
  return step;
}

}  // namespace ncclstress
