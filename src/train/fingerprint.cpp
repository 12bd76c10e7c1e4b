#include "train/fingerprint.h"

#include <algorithm>
#include <cstring>

#include "base/split_mix.h"

namespace skerry::training {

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
  add(std::as_bytes(std::span(tensor.shape())));
  if (tensor.dtype() == DType::string) {
    for (const std::string_view text : tensor.values<std::string_view>()) add(text);
  } else if (tensor.has_value() && tensor.dtype() != DType::sequence) {
    add(std::span(tensor.bytes(), tensor.byte_size()));
  }
  return *this;
}

Fingerprint& Fingerprint::add(const Graph& graph) {
  for (const Node& node : graph.nodes) add(node.op).add(std::as_bytes(std::span(node.inputs)));
  for (const Value& value : graph.values) add(value.data);
  return *this;
}

Fingerprint& Fingerprint::add(const BatchSource& data) {
  constexpr Index most_samples = 32;
  const Index count = std::min(data.size(), most_samples);
  add(std::to_string(data.size()));
  for (Index i = 0; i < count; ++i) {
    for (const Tensor& input : data.read_range(i * data.size() / count, 1)) add(input);
  }
  return *this;
}

}  // namespace skerry::training
