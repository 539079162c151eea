#include "bench/workloads/training/mlp.hpp"

#include <cmath>

namespace ncclstress::bench {
namespace {

void multiply(const Tensor& result, const Gemm& product) {
  if (result.device != nullptr) result.device->gemm(product);
}

}  // namespace

Counts Mlp::parameter_counts() const {
  Counts counts;
  for (std::uint64_t layer = 0; layer < model_.depth; ++layer) {
    counts.push_back(outputs_of(layer) * model_.width);
    counts.push_back(outputs_of(layer));
  }
  return counts;
}

std::string Mlp::parameter_name(std::size_t index) {
  return std::to_string(index / 2) + (index % 2 == 0 ? ".weight" : ".bias");
}

Tensors Mlp::initial_parameters(int rank, std::uint64_t key) const {
  const float bound = 1 / std::sqrt(static_cast<float>(model_.width));
  Tensors parameters;
  for (const std::uint64_t count : parameter_counts()) {
    const Tensor& tensor = parameters.emplace_back(pools_.make(rank, count, Use::other));
    tensor.apply(
        kernels::RandomFill{tensor.data(), kernels::derive(key, parameters.size()), bound});
  }
  return parameters;
}

Pass Mlp::forward(const Tensors& parameters, const Tensor& input) const {
  const std::uint64_t rows = input.count / model_.width;
  Pass pass{.output = input};
  for (std::uint64_t layer = 0; layer < model_.depth; ++layer) {
    const std::uint64_t columns = outputs_of(layer);
    const Tensor& x = pass.inputs.emplace_back(pass.output);
    const Tensor y =
        pools_.make(input.rank, rows * columns, is_last(layer) ? Use::outputs : Use::other);
    multiply(y, {x.data(), false, parameters[2 * layer].data(), true, y.data(), rows, columns,
                 model_.width});
    y.apply(kernels::AddBias{y.data(), parameters[2 * layer + 1].data(), columns, !is_last(layer)});
    pass.output = y;
  }
  return pass;
}

Loss Mlp::loss(const Tensor& output, std::uint64_t label_key, std::uint64_t batch) const {
  const std::uint64_t rows = output.count / model_.outputs;
  Loss loss{pools_.make(output.rank, rows, Use::outputs),
            pools_.make(output.rank, output.count, Use::outputs)};
  if (output.device != nullptr) {
    output.device->apply(kernels::CrossEntropy{output.data(), loss.gradient.data(),
                                               loss.rows.data(), rows, model_.outputs, label_key,
                                               1 / static_cast<float>(batch)});
  }
  return loss;
}

Tensors Mlp::backward(const Tensors& parameters, Tensors inputs, Tensor gradient,
                      const OnReady& on_ready) const {
  const int rank = gradient.rank;
  const std::uint64_t width = model_.width;
  const std::uint64_t rows = gradient.count / model_.outputs;
  Tensors gradients(parameters.size());
  for (std::uint64_t layer = model_.depth; layer-- > 0;) {
    const std::uint64_t columns = outputs_of(layer);
    const Tensor x = std::move(inputs[layer]);
    const Tensor& weight = gradients[2 * layer] =
        pools_.make(rank, columns * width, Use::gradients);
    const Tensor& bias = gradients[2 * layer + 1] = pools_.make(rank, columns, Use::gradients);
    multiply(weight, {gradient.data(), true, x.data(), false, weight.data(), columns, width, rows});
    bias.apply(kernels::ColumnSum{bias.data(), gradient.data(), rows, columns});
    if (on_ready) {
      on_ready(2 * layer + 1, bias);
      on_ready(2 * layer, weight);
    }
    if (layer == 0) break;
    const Tensor below = pools_.make(rank, rows * width, Use::other);
    multiply(below, {gradient.data(), false, parameters[2 * layer].data(), false, below.data(),
                     rows, width, columns});
    below.apply(kernels::ReluBackward{below.data(), x.data()});
    gradient = below;
  }
  return gradients;
}

WeightUpdate::WeightUpdate(Optimizer optimizer, const Tensors& parameters, TensorPools& pools)
    : optimizer_(optimizer) {
  const auto zeros_like = [&pools](const Tensor& parameter) {
    Tensor state = pools.make(parameter.rank, parameter.count, Use::optimizer_state);
    state.apply(kernels::ConstantFill{state.data(), 0});
    return state;
  };
  for (const Tensor& parameter : parameters) {
    first_moments_.push_back(zeros_like(parameter));
    if (optimizer == Optimizer::adam) second_moments_.push_back(zeros_like(parameter));
  }
}

void WeightUpdate::step(const Tensors& parameters, const Tensors& gradients) {
  using kernels::AdamStep;
  ++steps_;
  const auto correction = [this](double decay) {
    return static_cast<float>(1 - std::pow(decay, steps_));
  };
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& weights = parameters[i];
    if (optimizer_ == Optimizer::sgd) {
      weights.apply(
          kernels::SgdStep{weights.data(), gradients[i].data(), first_moments_[i].data()});
    } else {
      weights.apply(AdamStep{weights.data(), gradients[i].data(), first_moments_[i].data(),
                             second_moments_[i].data(), correction(AdamStep::kMeanDecay),
                             correction(AdamStep::kSquareDecay)});
    }
  }
}

}  // namespace ncclstress::bench
