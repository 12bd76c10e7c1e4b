#pragma once

#include <map>
#include <optional>

#include "core/base/runnable.h"
#include "core/graph/graph.h"

namespace skerry::quantization {

/// Values of the float model that one stage has computed, and that later ones compare with. It
/// keeps those of the first batches, up to a few megabytes.
class FloatResults {
 public:
  /// `batch` is the position of its first sample.
  void keep(Index batch, ValueId id, const Tensor& value) {
    constexpr std::size_t most_bytes = std::size_t{2} << 20;
    constexpr std::size_t overhead = 512;
    bytes_ += value.byte_size() + overhead;
    if (bytes_ <= most_bytes) values_[{batch, id}] = value;
  }

  /// None unless all of them were kept.
  std::optional<Tensors> find(Index batch, const ValueIds& ids) const {
    Tensors found;
    for (const ValueId id : ids) {
      const auto value = values_.find({batch, id});
      if (value == values_.end()) return {};
      found.push_back(value->second);
    }
    return found;
  }

 private:
  std::map<std::pair<Index, ValueId>, Tensor> values_;
  std::size_t bytes_ = 0;
};

}  // namespace skerry::quantization
