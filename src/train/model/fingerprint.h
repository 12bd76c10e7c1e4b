#pragma once

#include "core/base/batch_source.h"
#include "core/graph/graph.h"

namespace skerry::training {

/// A hash that detects accidental changes to a model or its data. It is the same on every machine.
/// Checkpoints store it, so its value for a given input must never change.
class Fingerprint {
 public:
  Fingerprint& add(std::span<const std::byte> bytes);
  Fingerprint& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  Fingerprint& add(const Tensor& tensor);

  /// Its operators, their wiring and its weights.
  Fingerprint& add(const Graph& graph);

  /// The rest of what a graph computes: its attributes, opsets, outputs and subgraphs.
  Fingerprint& add_details(const Graph& graph);

  /// A few of its samples, spread evenly.
  Fingerprint& add(const BatchSource& data);

  /// Every sample.
  Fingerprint& add_all(const BatchSource& data);

  std::uint64_t value() const { return value_; }
  std::string text() const { return format("{:016x}", value_); }

  // The encoding, for hash_values.h.
  void add_type(const Tensor& tensor) { add_plain(tensor.shape()); }
  void add_graph(const Graph& graph) { add(graph).add_details(graph); }
  void add_plain(const Strings& texts) {
    for (const std::string& text : texts) add(text);
  }
  template <class T>
  void add_plain(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      add(std::as_bytes(std::span(&value, 1)));
    } else {
      add(std::as_bytes(std::span(value)));
    }
  }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace skerry::training
