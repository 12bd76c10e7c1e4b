#include "train/model/fingerprint.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/base/interrupt.h"
#include "core/base/split_mix.h"
#include "core/graph/hash_values.h"

namespace skerry::training {
namespace {

/// Hashes each word with its position. No step waits for the last, so it is faster than a chain.
std::uint64_t sum_of_words(std::span<const std::byte> bytes) {
  const std::size_t whole = bytes.size() / 8;
  std::uint64_t sum = Fingerprint().add(bytes.subspan(8 * whole)).value();
  for (std::size_t i = 0; i < whole; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[8 * i], 8);
    sum += split_mix(word, i);
  }
  return sum;
}

}  // namespace

Fingerprint& Fingerprint::add(std::span<const std::byte> bytes) {
  value_ = split_mix(value_, bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min<std::size_t>(8, bytes.size() - at));
    value_ = split_mix(value_, word);
  }
  return *this;
}

Fingerprint& Fingerprint::add(const Tensor& tensor) {
  hash_tensor(*this, tensor);
  return *this;
}

Fingerprint& Fingerprint::add(const Graph& graph) {
  for (const Node& node : graph.nodes)
    add(node.op.name()).add(std::as_bytes(std::span(node.inputs)));
  for (const Value& value : graph.values) add(value.data);
  return *this;
}

Fingerprint& Fingerprint::add_details(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    add(std::to_string(node.opset)).add(std::as_bytes(std::span(node.outputs)));
    std::map<std::string_view, const Attribute*> sorted;
    for (const Attribute& attribute : node.attributes) sorted[attribute.name] = &attribute;
    for (const auto& [name, attribute] : sorted) hash_attribute(*this, *attribute);
  }
  return add(std::as_bytes(std::span(graph.outputs)));
}

Fingerprint& Fingerprint::add_all(const BatchSource& data) {
  constexpr std::size_t bytes_per_read = 1 << 17;
  const Index fixed = data.fixed_batch_size();
  Index each = std::max<Index>(fixed, 1);
  for (Index first = 0; first < data.size();) {
    check_interrupt();
    const Index count = std::min(each, data.size() - first);
    std::size_t bytes = 1;
    for (const Tensor& input : data.read_range(first, count)) {
      if (!input.has_value() || input.dtype() == DType::string ||
          input.dtype() == DType::sequence) {
        add(input);
      } else {
        add_type(input);
        value_ = split_mix(value_, sum_of_words({input.bytes(), input.byte_size()}));
      }
      bytes += input.byte_size();
    }
    if (first == 0 && fixed == 0) each += static_cast<Index>(bytes_per_read / bytes);
    first += count;
  }
  return *this;
}

Fingerprint& Fingerprint::add(const BatchSource& data) {
  constexpr Index max_samples = 32;
  const Index count = std::min(data.size(), max_samples);
  add(std::to_string(data.size()));
  for (Index i = 0; i < count; ++i) {
    for (const Tensor& input : data.read_range(i * data.size() / count, 1)) add(input);
  }
  return *this;
}

}  // namespace skerry::training
