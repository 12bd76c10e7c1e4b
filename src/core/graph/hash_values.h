#pragma once

// Walks tensors and attributes for a fingerprint of a model.
//
// Checkpoints and compiled folders each store a fingerprint, in encodings that differ and must
// never change. So the walk is here, and `Hash` gives the encoding, in the methods that are called
// below.

#include <span>
#include <variant>

#include "core/graph/graph.h"

namespace skerry {

template <class Hash>
void hash_tensor(Hash& hash, const Tensor& tensor) {
  hash.add_type(tensor);
  if (tensor.dtype() == DType::string) {
    for (const std::string_view text : tensor.values<std::string_view>()) hash.add(text);
  } else if (tensor.has_value() && tensor.dtype() != DType::sequence) {
    hash.add(std::span(tensor.bytes(), tensor.byte_size()));
  }
}

template <class Hash>
void hash_attribute(Hash& hash, const Attribute& attribute) {
  hash.add(attribute.name);
  const auto add_value = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, Tensor>) {
      hash_tensor(hash, value);
    } else if constexpr (std::is_same_v<T, Subgraph>) {
      hash.add_graph(*value);
    } else {
      hash.add_plain(value);  // A number or a string, or a list of them
    }
  };
  std::visit(add_value, attribute.value);
}

}  // namespace skerry
