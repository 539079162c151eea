#include "harness/plan/traffic_source.hpp"

#include <filesystem>

#include "common/lists.hpp"
#include "common/spelling.hpp"
#include "harness/plan/values.hpp"
#include "harness/system/errors.hpp"
#include "harness/system/input_file.hpp"

namespace ncclstress {
namespace {

constexpr std::size_t kLargestTrafficFile = 4 * kMiB;

// A transformer. `tokens` are those of one microbatch on one replica.
struct ModelSize {
  std::uint64_t hidden = 0;
  std::uint64_t layers = 0;
  std::uint64_t tokens = 0;
  std::uint64_t microbatches = 0;

  std::uint64_t layer_parameters() const { return 12 * hidden * hidden; }
};

// Writes the lines of a traffic file. It leaves out the calls on an axis with one rank.
class StepWriter {
 public:
  StepWriter(const Mesh& whole, const ModelSize& size, bool on_gpus)
      : mesh(whole), model(size), gpu(on_gpus) {}

  void call(const char* workload, MeshAxis axis, std::uint64_t elements, DataType type,
            const char* keys = "") {
    if (mesh.size(axis) == 1) return;
    const std::uint64_t unit = std::uint64_t{8} * mesh.size(axis);
    const std::uint64_t bytes = std::max(unit, elements / unit * unit) * size_of(type);
    line(fmt::format("{} {} {} {} {}", workload, name(axis), bytes, name(type), keys));
  }

  template <class Body>
  void repeat(std::uint64_t times, const Body& body) {
    if (times == 0) return;
    line(fmt::format("repeat {}", times));
    body();
    line("end");
  }

  void line(const std::string& words) { text += words + '\n'; }

  const Mesh& mesh;
  const ModelSize model;
  const bool gpu;
  std::string text;
};

// The gradients, in PyTorch's buckets of 25 MiB.
void write_buckets(StepWriter& step, std::uint64_t parameters) {
  const std::uint64_t bucket = (step.gpu ? 25 * kMiB : 128 * kKiB) / sizeof(float);
  const auto reduce = [&step](std::uint64_t elements) {
    step.call("all_reduce", MeshAxis::dp, elements, DataType::float32, "place=in");
  };
  step.repeat(parameters / bucket, [&] { reduce(bucket); });
  if (parameters % bucket != 0) reduce(parameters % bucket);
}

void write_ddp(StepWriter& step) {
  write_buckets(step, step.model.layers * step.model.layer_parameters());
}

void write_fsdp(StepWriter& step) {
  const auto layer = [&step](const char* workload) {
    step.call(workload, MeshAxis::dp, step.model.layer_parameters(), DataType::bfloat16);
  };
  step.repeat(step.model.layers, [&] { layer("all_gather"); });
  step.repeat(step.model.layers, [&] {
    layer("all_gather");
    layer("reduce_scatter");
  });
}

void write_llm_3d(StepWriter& step) {
  using enum MeshAxis;
  const ModelSize& model = step.model;
  const std::uint64_t layers = (model.layers - 1) / step.mesh.size(pp) + 1;
  const std::uint64_t activations = model.tokens * model.hidden / step.mesh.size(cp);
  const auto pass = [&](const char* direction) {
    step.repeat(layers, [&] {
      step.repeat(step.mesh.size(cp) - 1, [&] {
        step.call("sendrecv", cp, 2 * activations / step.mesh.size(tp), DataType::bfloat16);
      });
      step.repeat(
          2, [&] { step.call("all_reduce", tp, activations, DataType::bfloat16, "place=in"); });
    });
    // The transfer of one microbatch runs beside the layers of the next.
    step.line("wait");
    step.call("send", pp, activations, DataType::bfloat16, direction);
  };
  step.repeat(model.microbatches, [&] {
    pass("to=next");
    pass("to=previous");
  });
  const auto shards = [&](const char* workload) {
    step.repeat(layers, [&] {
      step.call(workload, dp, model.layer_parameters() / step.mesh.size(tp), DataType::bfloat16,
                "place=in");
    });
  };
  shards("reduce_scatter");
  step.line("wait");
  step.line("all_reduce all 4");  // the norm of the gradients
  step.line("wait");
  shards("all_gather");
}

// Each token goes to two experts and comes back, in the forward and in the backward pass.
void write_moe(StepWriter& step) {
  const ModelSize& model = step.model;
  step.repeat(4 * model.layers * model.microbatches, [&] {
    step.call("alltoallv", MeshAxis::ep, 2 * model.tokens * model.hidden, DataType::bfloat16);
  });
  write_buckets(step, model.layers * model.layer_parameters());
}

void write_decode(StepWriter& step) {
  const ModelSize& model = step.model;
  if (step.gpu) step.line("graph");
  step.repeat(2 * model.layers, [&] {
    step.call("all_reduce", MeshAxis::tp, model.tokens * model.hidden, DataType::bfloat16);
  });
}

struct BuiltInStep {
  const char* name;
  MeshAxis axis;  // that gets the ranks if there is no mesh
  void (*write)(StepWriter&);
  ModelSize on_gpus{4096, 8, 4096, 4};
  ModelSize on_cpus{64, 2, 64, 2};
};

constexpr std::array<BuiltInStep, 5> kBuiltInSteps{{
    {"ddp", MeshAxis::dp, write_ddp, {2048, 8}},
    {"fsdp", MeshAxis::dp, write_fsdp, {2048, 8}},
    {"llm-3d", MeshAxis::dp, write_llm_3d},
    {"moe", MeshAxis::ep, write_moe, {2048, 8, 4096, 1}},
    {"decode", MeshAxis::tp, write_decode, {4096, 32, 8}, {64, 4, 8}},
}};

const BuiltInStep* find_built_in(const std::string& name) {
  const auto* found = std::ranges::find_if(
      kBuiltInSteps, [&](const BuiltInStep& step) { return same_name(step.name, name); });
  return found == kBuiltInSteps.end() ? nullptr : found;
}

const std::map<std::string, std::uint64_t ModelSize::*>& model_parameters() {
  static const std::map<std::string, std::uint64_t ModelSize::*> kParameters{
      {"hidden", &ModelSize::hidden},
      {"layers", &ModelSize::layers},
      {"tokens", &ModelSize::tokens},
      {"microbatches", &ModelSize::microbatches}};
  return kParameters;
}

TrafficSource built_in_source(const BuiltInStep& step, const std::string& parameters) {
  TrafficSource source{step.name};
  if (trimmed(parameters).empty()) return source;
  std::vector<std::string> keys;
  for (const auto& [key, field] : model_parameters()) {
    if (step.on_gpus.*field != 0) keys.push_back(key);
  }
  for (const auto& [key, value] : parse_assignments(parameters, "llm-3d:hidden=8192,layers=80"))
    source.parameters[keys.at(parse_choice(key, keys))] = parse_integer(value, 1, 1 << 18);
  return source;
}

}  // namespace

TrafficSource read_traffic_source(const std::string& text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  if (const BuiltInStep* step = find_built_in(text.substr(0, colon)))
    return built_in_source(*step, text.substr(std::min(colon + 1, text.size())));
  if (std::error_code error; text != "-" && !std::filesystem::exists(text, error)) {
    std::vector<std::string> known;
    known.reserve(kBuiltInSteps.size());
    for (const BuiltInStep& step : kBuiltInSteps) known.emplace_back(step.name);
    throw std::invalid_argument(fmt::format(
        "there is no such file.{} Give --traffic once for each step. The built-in steps are {}",
        did_you_mean(text.substr(0, colon), known), listed(known)));
  }
  if (std::error_code error; std::filesystem::is_directory(text, error)) {
    throw std::invalid_argument(
        "that is a folder. Give the file job.traffic in it, or make one with `ncclstress explain "
        "FOLDER --write-traffic FILE`");
  }
  const auto content = InputFile(text).read_all(kLargestTrafficFile);
  if (!content) throw UsageError(text + " is larger than 4 MiB, the limit for a traffic file.");
  return {std::filesystem::path(text).stem(), parse_traffic(*content, text)};
}

Mesh usual_mesh(const TrafficSource& source, int ranks) {
  Mesh mesh;
  if (source.name == "llm-3d") {
    for (const MeshAxis axis : {MeshAxis::tp, MeshAxis::pp})
      mesh.set(axis, ranks / mesh.ranks() % 2 == 0 ? 2 : 1);
  }
  mesh.set(find_built_in(source.name)->axis, ranks / mesh.ranks());
  return mesh;
}

TrafficFile built_in_traffic(const TrafficSource& source, const Mesh& mesh, BackendKind backend) {
  const BuiltInStep& step = *find_built_in(source.name);
  const bool gpu = backend == BackendKind::nccl;
  ModelSize model = gpu ? step.on_gpus : step.on_cpus;
  for (const auto& [key, value] : source.parameters) model.*model_parameters().at(key) = value;
  const std::string title = "--traffic " + source.name;
  if (mesh.ranks() == 1)
    throw UsageError(title + " needs at least two ranks. Choose more devices with --devices.");
  if (mesh.size(step.axis) == 1 && source.name != "llm-3d") {
    throw UsageError(fmt::format("{} needs at least two ranks on the axis {}, and the mesh is {}.",
                                 title, name(step.axis), mesh.text()));
  }
  StepWriter writer(mesh, model, gpu);
  step.write(writer);
  try {
    TrafficFile file = parse_traffic(writer.text, title);
    for (TrafficFile::Line& line : file.lines) line.number = 0;
    return file;
  } catch (const UsageError&) {
    throw UsageError(
        fmt::format("{}: that model is too large. A step may have {} calls of up to 128 GiB each.",
                    title, kMaxTrafficCalls));
  }
}

}  // namespace ncclstress
