#pragma once

// The nodes that the CPU makes of a language model's layers. A GPU computes their expansions.

#include "core/ops/lowered/products.h"

namespace skerry::cpu {

/// Divides each row by the root of its mean square, and perhaps scales its columns.
struct RmsNorm {
  static constexpr std::string_view name = "RmsNorm";
  enum Input { x, scale };

  void infer(ops::Inference& io) const { io.set_like(0, x); }

  float epsilon;
};

/// Rotary embedding: `x * cos + turned(x) * sin`, where `turned` swaps the halves of the last axis
/// and negates the new first half. All have four axes. The tables have a number for each element of
/// a row, or one for each pair. `x` is read through `perm`, which keeps its last axis.
struct Rotate {
  static constexpr std::string_view name = "Rotate";
  enum Input { x, cos, sin };

  void infer(ops::Inference& io) const {
    Dims y = ops::permuted(io.dims(x, 4), perm);
    for (const int table : {cos, sin}) {
      Dims rows = io.dims(table, 4);
      rows.back() = 1;
      y = broadcast(y, rows);
    }
    io.set(0, DType::f32, y);
  }

  Ints perm;
};

/// ONNX Runtime's GroupQueryAttention in float32, with a past and with the same inputs. `total` is
/// int64.
struct CachedAttention {
  static constexpr std::string_view name = "GroupQueryAttention";
  static constexpr ops::Traits traits = ops::appends;
  enum Input { query, key, value, past_keys, past_values, last, total, cos, sin };

  void infer(ops::Inference& io) const;

  Index heads;
  Index shared;  ///< Heads of keys and values
  Index size;    ///< Of a head
  Index window;  ///< The keys that a query sees, if positive
  ops::Attention attention;
};

}  // namespace skerry::cpu
