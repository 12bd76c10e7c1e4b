#pragma once

#include "core/base/batch_source.h"
#include "core/graph/graph.h"

namespace skerry::training {

/// A hash that tells apart what differs by accident. It is the same on every machine.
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

 private:
  std::uint64_t value_ = 0;
};

}  // namespace skerry::training
