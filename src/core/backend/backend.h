#pragma once

#include <atomic>

#include "core/backend/recording.h"
#include "core/platform/isa.h"

namespace skerry {

class ThreadPool;
namespace ops {
class Operator;
}
namespace passes {
class Rewriter;
}

/// Memory of a back end, which is freed with its last copy. `get()` is its `Handle`.
using Buffer = std::shared_ptr<void>;

/// Memory of the host that a device's kernels can reach too.
struct Staging {
  Buffer memory;
  std::byte* bytes = nullptr;
};

/// What the host has asked of a device so far.
struct Traffic {
  std::atomic<Index> uploaded_bytes = 0;
  std::atomic<Index> downloaded_bytes = 0;
  std::atomic<Index> submissions = 0;  ///< Replays of plans, and copies outside them
};

/// A processor with its memory. It has kernels for some operators, and may first rewrite their
/// nodes to suit those kernels. Any thread may call it, also several at once, and each call returns
/// with its work finished.
///
/// Every engine has the **host**, which is the CPU and supports every operator. It may also have
/// one **device**, which takes the nodes that it supports.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  /// Why it cannot run the node, for the user; empty if it can. Sizes may still be open: a getter
  /// of `io` that then throws `NotYetKnown` counts as an objection.
  virtual std::string objection(const ops::Operator& op, const ops::Operands& io) const = 0;

  /// Its own expansion of a composite, or nothing for the usual one. This is for a rule that has to
  /// see a composite whole, and so cannot wait for `lower`.
  virtual Vars expand(passes::Rewriter& /*rewriter*/, const Node& /*composite*/) const {
    return {};
  }

  /// A rule for quantized layers that the shared rules leave in floats. It still sees their weights
  /// as integers.
  virtual Vars lower_quantized(passes::Rewriter& /*rewriter*/, const Node& /*node*/) const {
    return {};
  }

  /// A rule that finds its own nodes among ONNX's, before the shared passes take those apart.
  virtual Vars recognize(passes::Rewriter& /*rewriter*/, const Node& /*node*/) const { return {}; }

  /// Runs its own rules, after the shared passes. They see only the nodes that are placed here.
  virtual void lower(passes::Rewriter& /*rewriter*/) const {}

  /// The kernel for a node that it supports, or that its rules have made.
  virtual Kernel bind(const ops::Operator& op, Binding& io) const = 0;

  /// A kernel that copies `bytes` from input 0 to output 0.
  virtual Kernel bind_copy(Index bytes) const = 0;

  /// What makes these calls, each time that it is replayed. By default it makes them one by one.
  /// The kernels, the nodes and all that the frames refer to must outlive its last replay.
  virtual std::unique_ptr<Recording> record(std::span<const Call> calls) const;

  /// How much memory it has; 0 if that is not known.
  virtual Index memory_bytes() const { return 0; }

  /// Not initialised. Operands lie at multiples of their element's size within it.
  virtual Buffer allocate(Index bytes) const = 0;

  /// The default is for a back end whose handles are the host's addresses.
  virtual Staging allocate_staging(Index bytes) const;

  /// These two copy a whole buffer.
  virtual void upload(std::span<const std::byte> from, Handle to) const = 0;
  virtual void download(Handle from, std::span<std::byte> to) const = 0;

  /// The runtime counts this.
  mutable Traffic traffic;
};

/// What deep layers round their factors to: `bf16` on a CPU, and `fp16` or `tf32` on a GPU's matrix
/// units. They still sum, and all else still computes, in float32.
enum class Precision { f32, bf16, fp16, tf32 };

/// The host, whose handles are addresses. src/backends/cpu defines this, so that the core names no
/// kernel. `pool` must outlive the result.
std::unique_ptr<Backend> make_cpu_backend(Isa isa, ThreadPool& pool,
                                          Precision precision = Precision::f32);

/// One core's multiply-adds a second in float32, measured now with a loop of nothing else.
double measure_peak_macs(Isa isa);

}  // namespace skerry
