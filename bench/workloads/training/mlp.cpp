#include "bench/workloads/training/mlp.hpp"

#include <cmath>
#include <utility>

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

void Mlp::backward_one_layer(const Tensors& parameters, Backward& pass) const {
  const Tensor x = std::move(pass.inputs.back());
  pass.inputs.pop_back();
  const Tensor dy = std::exchange(pass.gradient, {});
  const std::uint64_t layer = pass.inputs.size();
  const std::uint64_t width = model_.width;
  const std::uint64_t rows = x.count / width;
  const std::uint64_t columns = outputs_of(layer);

  const Tensor weight = pools_.make(x.rank, columns * width, Use::gradients);
  const Tensor bias = pools_.make(x.rank, columns, Use::gradients);
  multiply(weight, {dy.data(), true, x.data(), false, weight.data(), columns, width, rows});
  bias.apply(kernels::ColumnSum{bias.data(), dy.data(), rows, columns});
  pass.gradients.resize(parameters.size());
  pass.gradients[2 * layer] = weight;
  pass.gradients[2 * layer + 1] = bias;
  if (layer == 0) return;

  const Tensor& dx = pass.gradient = pools_.make(x.rank, x.count, Use::other);
  multiply(
      dx, {dy.data(), false, parameters[2 * layer].data(), false, dx.data(), rows, width, columns});
  dx.apply(kernels::ReluBackward{dx.data(), x.data()});
}

Tensors Mlp::backward(const Tensors& parameters, Backward pass) const {
  while (!pass.inputs.empty()) backward_one_layer(parameters, pass);
  return pass.gradients;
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
