#include "quantize/calibrate/statistics.h"

#include "core/base/split_mix.h"
#include "core/runtime/inputs.h"
#include "quantize/model/dataflow.h"

namespace skerry::quantization {
namespace {

void add(TensorStats& stats, const Tensor& tensor, const Type& type, Index half) {
  if (!tensor.has_value()) return;
  const auto values = tensor.values<float>();
  if (stats.count == 0) stats.shape = tensor.shape();
  stats.count += tensor.size();
  if (type.rank() < 2 || !(*type.dims)[1].known()) return stats.range.include(range_of(values));
  stats.channels.resize(tensor.shape()[1]);
  const Index run = element_count(tensor.shape(), 2, tensor.rank());
  for (Index start = 0; start < tensor.size();) {
    for (auto& halves : stats.channels) {
      halves[half].include(range_of(values.subspan(start, run)));
      stats.range.include(halves[half]);
      start += run;
    }
  }
}

/// The sample of `batch` in which `tensor` first holds NaN, if it does.
std::optional<Index> sample_with_nan(const Job& job, const Job::Batch& batch,
                                     const Tensor& tensor) {
  const std::optional<Index> within = first_with_nan(tensor, job.batch_size());
  return within ? std::optional(batch.first + std::min(*within, batch.count - 1)) : std::nullopt;
}

std::size_t hash_of(const Job::Batch& batch) {
  std::size_t hash = 0;
  for (const Tensor& tensor : batch.inputs) {
    // The bytes of these are addresses, so such a batch always counts as distinct.
    if (tensor.dtype() == DType::string || tensor.dtype() == DType::sequence) return batch.first;
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
    hash = split_mix(hash, std::hash<std::string_view>()(bytes));
  }
  return hash;
}

void check(const Job& job, const Job::Batch& batch, const ModelInfo& info) {
  try {
    check_inputs(info, batch.inputs);
  } catch (const Error& error) {
    fail("sample {} does not fit the model: {}", batch.first, error.what());
  }
  for (std::size_t i = 0; i < batch.inputs.size(); ++i) {
    if (const auto sample = sample_with_nan(job, batch, batch.inputs[i])) {
      fail("sample {} (counting from 0) holds NaN in the input '{}'; mend it or leave it out",
           *sample, info.inputs[i].name);
    }
  }
}

}  // namespace

void collect_statistics(Job& job, Network& network, const ModelInfo& info) {
  const Graph& graph = network.graph;
  const ValueIds ids = network.tensors();
  const auto engine = job.float_engine_for(network.current(), ids);
  network.stats.assign(graph.values.size(), {});
  ValueIds wanted_again = compared_values(network);
  for (const MonitoredTensor& tensor : monitored_tensors(network))
    wanted_again.push_back(tensor.id);
  Index added = 0;
  Index distinct = 0;
  std::map<std::size_t, bool> has_calibrated;  // By a batch's hash
  job.for_batches("Finding ranges", job.all(), [&](const Job::Batch& batch) {
    check(job, batch, info);
    const auto [met, is_new] = has_calibrated.try_emplace(hash_of(batch), false);
    distinct += is_new ? batch.count : 0;
    if (met->second) return;
    met->second = !batch.is_held_out;
    const Tensors tensors = engine->run(batch.inputs);
    job.pool.run(std::ssize(ids), [&](Index i, int) {
      TensorStats& tensor = network.stats[ids[i]];
      if (!batch.is_held_out) return add(tensor, tensors[i], graph.values[ids[i]].type, added % 2);
      if (tensors[i].has_value()) tensor.held_out.include(range_of(tensors[i].values<float>()));
    });
    added += batch.is_held_out ? 0 : 1;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (network.is_output(ids[i]) || std::ranges::count(wanted_again, ids[i]) > 0)
        job.float_results.keep(batch.first, ids[i], tensors[i]);
      if (!network.is_output(ids[i])) continue;
      if (const auto sample = sample_with_nan(job, batch, tensors[i])) {
        fail(
            "for sample {} (counting from 0), the float model gives NaN in the output '{}'; check "
            "that the samples are finite and scaled as the model expects",
            *sample, graph.values[ids[i]].name);
      }
    }
  });
  if (job.count_distinct(distinct)) collect_statistics(job, network, info);
}

double multiply_adds(const Network& network, const Step& step) {
  if (step.results.empty()) return 0;
  const auto input = [&](int i) {
    const ValueId id = network.node(step).input(i);
    return network.is_constant(id) ? network.data(id).shape() : network.stats[id].shape;
  };
  return multiply_adds(step.first_op, input, network.stats[step.results[0]].shape);
}

double cost_of(const Network& network) {
  constexpr double per_step = 2e4;
  constexpr double per_element = 30;
  double cost = 1;
  for (const Step& step : network.steps) {
    cost += per_step + multiply_adds(network, step);
    for (const ValueId id : step.results)
      cost += per_element * element_count(network.stats[id].shape);
  }
  return cost;
}

}  // namespace skerry::quantization
