#pragma once

// One launch of a kernel, as a binder describes it: which file of kernels/, with which operands and
// sizes, on how many blocks. docs/internals/gpu.md has the language of those files.

#include <functional>

#include "core/base/shape.h"

namespace skerry::gpu {

/// Elements that a launch reads or writes. Where they lie is known only once it is recorded.
struct Operand {
  enum class Place { input, output, scratch, table };

  /// The same bytes as elements of another type. Bytes that fill no element are left out.
  Operand as(DType other) const;

  /// `count` of its elements, from `first` on. Launches on different parts may run side by side.
  Operand part(Index first, Index count) const;

  Index bytes() const { return size * static_cast<Index>(size_of(dtype)); }

  Place place;
  int index = 0;  ///< Of the node's input or output
  DType dtype = DType::f32;
  Index size = 0;    ///< In elements
  Index offset = 0;  ///< In bytes
  Index width = 1;   ///< Of a row, in bytes, for an output that may get a row stride
  std::shared_ptr<void> table;
};

class Launch {
 public:
  static constexpr int default_threads = 256;

  /// `file` defines `void kernel()`, and is empty if some `code` does. A block has `THREADS`
  /// threads.
  explicit Launch(std::string file, int threads = default_threads)
      : file_(std::move(file)), threads_(threads) {}

  /// The kernel gets `load_NAME(i)`, and the type that this gives as `NAME_type`: `float`, `int`
  /// for narrower signed integers too, `int64_t`, and for all else the bits as `uint` or
  /// `uint64_t`. For elements of 4 bytes it also gets `load4_NAME(i)`, where 4 must divide `i`.
  /// For uint8 it gets the 4 or 16 bytes from a multiple of that on, as `uint load_word_NAME(i)`
  /// and `uvec4 load_words_NAME(i)`.
  Launch& read(std::string name, Operand operand);

  /// The same with `store_NAME(i, value)`, `store4_NAME(i, values)` and `store_word_NAME(i, word)`.
  Launch& write(std::string name, Operand operand);

  /// Both.
  Launch& update(std::string name, Operand operand);

  /// A macro, which may size an array or be tested by `#if`. Each new value costs a compilation,
  /// so it should not follow from an axis that a model may leave open.
  Launch& define(std::string_view name, Index value);
  Launch& define(std::string_view name, std::string_view text);

  /// A macro for a float, which keeps every bit of it.
  Launch& number(std::string_view name, float value);

  /// A macro for an int. It is a constant if the model fixes it, and else an argument, so that one
  /// compiled kernel serves all sizes.
  Launch& size(std::string name, Index value);

  /// A size that is always an argument, for launches that differ only in it.
  Launch& argument(std::string name, Index value);

  /// Source that goes before the file's. It may `#include` files of kernels/. No name from a
  /// model may be part of it.
  Launch& code(std::string_view text);

  /// `block_id()` runs from 0 to before `count`. With 0, the launch is left out.
  Launch& blocks(Index count);

  /// CUDA's compiler leaves enough registers for this many blocks on a compute unit, unless the
  /// kernel would then spill.
  Launch& resident_blocks(int count);

  /// Enough blocks for `global_id()` to reach `count`, which is also the size `ITEMS`.
  Launch& items(Index count) { return size("ITEMS", count).blocks(divide_up(count, threads_)); }

  /// The kernel gets `report_fault(int64_t value)`. After a run in which a thread called that,
  /// `raise` is called with one such value, and must throw.
  Launch& on_fault(std::function<void(Index)> raise);

  /// Makes arguments of the sizes for which `is_fixed` does not hold.
  void open_sizes(const std::function<bool(Index)>& is_fixed);

 private:
  friend class PlacedLaunch;

  struct Access {
    std::string name;
    Operand operand;
    bool reads;
    bool writes;
  };

  struct Size {
    std::string name;
    int value;
    bool is_open = false;
  };

  Launch& access(Access access);

  std::string file_;
  int threads_;
  Index blocks_ = 0;
  int resident_ = 1;
  std::vector<Access> accesses_;
  std::vector<Size> sizes_;
  std::string macros_;
  std::string code_;
  std::function<void(Index)> raise_;
};

/// The launches of one node, in their order.
using Launches = std::vector<Launch>;

/// A float as source, with every bit of it. It also spells infinity and NaN.
std::string float_literal(float value);

}  // namespace skerry::gpu
