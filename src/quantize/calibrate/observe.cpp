#include "quantize/calibrate/observe.h"

#include "core/base/split_mix.h"
#include "core/runtime/inputs.h"
#include "quantize/model/multiply_adds.h"

namespace skerry::quantization {
namespace {

void add(Seen& seen, const Tensor& tensor, const Type& type, Index half) {
  if (!tensor.has_value()) return;
  const auto values = tensor.values<float>();
  if (seen.count == 0) seen.shape = tensor.shape();
  seen.count += tensor.size();
  if (type.rank() < 2 || !(*type.dims)[1].known()) return seen.range.include(range_of(values));
  seen.channels.resize(tensor.shape()[1]);
  const Index run = element_count(tensor.shape(), 2, tensor.rank());
  for (Index start = 0; start < tensor.size();) {
    for (auto& halves : seen.channels) {
      halves[half].include(range_of(values.subspan(start, run)));
      seen.range.include(halves[half]);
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
    // Their bytes are addresses, so each counts as new.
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

Observations observe(Job& job, const Network& network, const ModelInfo& info) {
  const Graph& graph = network.graph;
  const ValueIds ids = network.tensors();
  const auto engine = job.probe(network.current(), ids);
  Observations seen(graph.values.size());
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
      Seen& tensor = seen[ids[i]];
      if (!batch.is_held_out) return add(tensor, tensors[i], graph.values[ids[i]].type, added % 2);
      if (tensors[i].has_value()) tensor.held_out.include(range_of(tensors[i].values<float>()));
    });
    added += batch.is_held_out ? 0 : 1;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (!network.is_output(ids[i])) continue;
      if (const auto sample = sample_with_nan(job, batch, tensors[i])) {
        fail(
            "for sample {} (counting from 0), the float model gives NaN in the output '{}'; check "
            "that the samples are finite and scaled as the model expects",
            *sample, graph.values[ids[i]].name);
      }
    }
  });
  return job.count_distinct(distinct) ? observe(job, network, info) : seen;
}

double multiply_adds(const Network& network, const Observations& seen, const Step& step) {
  if (step.nodes.empty() || step.results.empty()) return 0;
  const Node& node = network.node(step);
  const auto input = [&](int i) {
    const ValueId id = node.input(i);
    return network.is_constant(id) ? network.graph.values[id].data.shape() : seen[id].shape;
  };
  return multiply_adds(node.op, input, seen[step.results[0]].shape);
}

double cost_of(const Network& network, const Observations& seen) {
  constexpr double per_step = 2e4;
  constexpr double per_element = 30;
  double cost = 1;
  for (const Step& step : network.steps) {
    cost += per_step + multiply_adds(network, seen, step);
    for (const ValueId id : step.results) cost += per_element * element_count(seen[id].shape);
  }
  return cost;
}

}  // namespace skerry::quantization
