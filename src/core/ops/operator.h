#pragma once

#include <algorithm>
#include <functional>

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/runnable.h"
#include "core/ops/operands.h"
#include "core/platform/thread_pool.h"

namespace skerry::ops {

/// The machine that kernels are prepared for.
struct Host {
  const cpu::KernelSet& kernels;
  ThreadPool& pool;
};

/// What `infer` reads and writes. Outputs past the node's last are ignored.
class Inference : public Operands {
 public:
  Inference(const Node& node, Facts& facts, std::span<Type> outputs)
      : Operands(node, facts), outputs_(outputs) {}

  void set(int i, Type type);
  void set(int i, DType dtype, Dims dims) { set(i, Type{dtype, std::move(dims)}); }

  /// Call this first: it holds even if the shape then turns out not to be known yet.
  void set_dtype(int i, DType dtype) { set(i, Type{dtype}); }

  /// Output `i` has the type and shape of `input`.
  void set_like(int i, int input) { set(i, Type{type(input).dtype, type(input).dims}); }

  /// The elements of output 0, after `set`. Ignored unless it is a small int64 tensor.
  void track(Dims elements);

 private:
  std::span<Type> outputs_;
};

/// Where an operand lies: `offset` bytes after one of a run's base addresses.
struct Location {
  int base = 0;
  Index offset = 0;
  Index row_stride = 0;  ///< In elements, if rows of the last axis are not dense
};

/// The memory and threads of one call of a kernel.
struct Frame {
  std::byte* const* bases;
  std::span<const Location> inputs;
  std::span<const Location> outputs;
  Location scratch_memory;
  ThreadPool& pool;

  /// Null if the node has no such input.
  template <class T = std::byte>
  const T* in(std::size_t i) const {
    return i < inputs.size() ? at<T>(inputs[i]) : nullptr;
  }

  /// Null if the node has no such output. Not initialised.
  template <class T = std::byte>
  T* out(std::size_t i = 0) const {
    return i < outputs.size() ? at<T>(outputs[i]) : nullptr;
  }

  /// From one row of output 0 to the next: `width`, unless `Binding::allow_row_stride` was called.
  Index row_stride(Index width) const {
    return outputs[0].row_stride > 0 ? outputs[0].row_stride : width;
  }

  template <class T = std::byte>
  T* scratch(Index offset = 0) const {
    return at<T>({scratch_memory.base, scratch_memory.offset + offset});
  }

 private:
  template <class T>
  T* at(Location location) const {
    return reinterpret_cast<T*>(bases[location.base] + location.offset);
  }
};

/// Computes one node. It may run on several threads at once, must not allocate, and is not called
/// if all outputs are empty. It may refer to its operator, which outlives it.
using Kernel = std::function<void(const Frame&)>;

/// What a kernel asks of its plan, and says about itself.
struct Needs {
  Index scratch_bytes = 0;
  Index view_offset = -1;     ///< If not negative, there is no kernel: see `Binding::view`
  unsigned overwritable = 0;  ///< Bit i: output 0 may take the memory of input i
  bool takes_row_stride = false;
  bool joins_rows = false;
  std::string_view kernel;
  Index macs = 0;
};

/// What `prepare` reads and writes. All types and shapes are concrete, and `infer` accepted them.
class Binding : public Operands {
 public:
  Binding(const Node& node, Facts& facts, std::span<const Type> outputs, const Host& host)
      : Operands(node, facts), outputs_(outputs), host_(host) {}

  const cpu::KernelSet& kernels() const { return host_.kernels; }
  int threads() const { return host_.pool.threads(); }

  DType out_dtype(int i = 0) const { return outputs_[i].dtype; }
  Shape out_shape(int i = 0) const { return to_shape(*outputs_[i].dims); }
  Index out_size(int i = 0) const { return product(*outputs_[i].dims).value(); }

  /// Reserves aligned scratch memory, and gives its offset for `Frame::scratch`.
  Index scratch(Index bytes);

  /// Output 0, the only one, is the bytes of input 0 from `offset` on. Return the result.
  Kernel view(Index offset = 0);

  /// The kernel is right even if output 0 is the memory of `input`, given equal sizes.
  void allow_overwrite(int input) { needs_.overwritable |= 1U << input; }

  /// The kernel writes the rows of output 0 `Frame::row_stride` apart.
  void allow_row_stride() { needs_.takes_row_stride = true; }

  /// Each row of the output is the rows of the inputs, side by side. The plan may have an input
  /// written in its place there; the kernel then finds a row stride on it, and skips it.
  void join_rows() { needs_.joins_rows = true; }

  /// For profiles. `kernel` must be a literal.
  void describe(std::string_view kernel, Index macs = 0);

  const Needs& needs() const { return needs_; }

 private:
  std::span<const Type> outputs_;
  const Host& host_;
  Needs needs_;
};

/// What `expand` reads, and builds with.
class Expansion : public Operands {
 public:
  Expansion(const Node& node, Facts& facts, Builder& builder)
      : Operands(node, facts), builder(builder) {}

  /// Input `i`, or none.
  Var operator[](int i) const { return builder.var(node().input(i)); }

  /// For a check that the parts will not repeat, since they broadcast. False if the two conflict.
  bool matches(Dim a, Dim b) {
    took_on_trust_ |= a != b;
    return !a.conflicts(b);
  }
  bool matches(const Dims& a, const Dims& b) {
    return std::ranges::equal(a, b, [this](Dim x, Dim y) { return matches(x, y); });
  }

  /// Whether `matches` passed sizes that may yet differ. The engine then defers the node.
  bool took_on_trust() const { return took_on_trust_; }

  Builder& builder;

 private:
  bool took_on_trust_ = false;
};

/// What `gradient` reads, and builds with.
class Backward : public Expansion {
 public:
  Backward(const Node& node, Facts& facts, Builder& builder, std::span<const Var> gradients)
      : Expansion(node, facts, builder), gradients_(gradients) {}

  Var output(int i = 0) const { return builder.var(node().output(i)); }

  /// That of the loss by output `i`. With several outputs it may be none, which stands for zeros.
  Var gradient(int i = 0) const { return gradients_[i]; }

 private:
  std::span<const Var> gradients_;
};

/// What `evaluate` reads.
class Evaluation {
 public:
  Evaluation(const Node& node, std::span<const Tensor> inputs, const Host& host)
      : node(node), inputs(inputs), host(host) {}
  virtual ~Evaluation() = default;

  /// False if input `i` is left out, or is an empty optional.
  bool has(std::size_t i) const { return i < inputs.size() && inputs[i].has_value(); }

  /// Throws unless `has(i)`.
  const Tensor& operator[](std::size_t i) const;

  /// Runs the subgraph in `attribute` on `arguments` and the node's captures.
  virtual Tensors run(std::string_view attribute, Tensors arguments) const;

  const Node& node;
  const std::span<const Tensor> inputs;  ///< The captures come last
  const Host& host;
};

/// An operator, with the attributes of one node. Its constructor takes those, or the node, or
/// nothing. It is one of three kinds:
///
/// - a primitive has `infer` and `prepare`;
/// - a composite has `expand`;
/// - an eager one has `evaluate`: its outputs' shapes depend on data, or it makes strings or
///   sequences. It ends a segment of the plan.
///
/// The last two may have `infer` too. Any may have `static Vars upgrade(Expansion&)`, which runs
/// first. It rewrites the forms that the rest need not know, such as those of older opsets, and
/// gives nothing for the others.
class Operator {
 public:
  virtual ~Operator() = default;

  /// Checks the inputs, and sets what is known of the outputs. What it accepts must be safe to run.
  virtual void infer(Inference& io) const;

  virtual Kernel prepare(Binding& io) const;

  /// Gives the outputs in terms of other operators. If that needs a fact that is not known at load
  /// time, it is called again for each new shape, which is slow: ask for ranks, not sizes.
  virtual Vars expand(Expansion& io) const;

  /// Gives the gradient of the loss by each of the first inputs, or none. What is not needed is
  /// dropped. Those of an elementwise operator have the output's shape. A composite without it
  /// gets the gradient of its expansion.
  virtual Vars gradient(Backward& io) const;

  /// Must not change its inputs, but may return them.
  virtual Tensors evaluate(const Evaluation& io) const;

  /// For an operator with subgraphs: what holds of their own inputs in every call.
  virtual std::vector<Type> subgraph_inputs(const Operands& io) const;
};

}  // namespace skerry::ops
