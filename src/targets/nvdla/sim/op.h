#pragma once

// An op that was checked against the hardware's limits, and is ready to run.

#include <map>
#include <memory>
#include <optional>

#include "core/platform/thread_pool.h"
#include "targets/nvdla/sim/memories.h"

namespace skerry::nvdla::sim {

/// The state of one run.
class RunState {
 public:
  RunState(const Memories& memories, ThreadPool& pool) : pool(pool), memories_(memories) {
    variables_.resize(memories.count());
    for (int i = 0; i < memories.count(); ++i) {
      if (!memories.is_constant(i)) variables_[i] = Tensor::zeros(DType::i8, {memories.room(i)});
    }
  }

  /// A streamed view refers to the bytes that pass from the SDP to the PDP.
  const std::int8_t* read(const CubeView& view) const {
    if (view.is_streamed()) return stream_.values<std::int8_t>().data();
    if (memories_.is_constant(view.memory)) return memories_.constants(view.memory) + view.offset;
    return variables_[view.memory].values<std::int8_t>().data() + view.offset;
  }

  std::int8_t* write(const CubeView& view) {
    if (view.is_streamed()) return at_least<std::int8_t>(stream_, view.layout.extent());
    return variables_[view.memory].values<std::int8_t>().data() + view.offset;
  }

  /// Returns room for the sums that a convolution streams to the SDP: pixel by pixel, with the
  /// channels padded to whole atoms.
  std::int32_t* new_sums(const FeatureLayout& layout) {
    return at_least<std::int32_t>(sums_, layout.extent());
  }

  const std::int32_t* sums() const { return reinterpret_cast<const std::int32_t*>(sums_.bytes()); }

  /// Scratch memory for a convolution. It is valid until the next call.
  std::byte* scratch(Index bytes) {
    return reinterpret_cast<std::byte*>(at_least<std::uint8_t>(scratch_, bytes));
  }

  Tensor dense(const CubeView& view) const {
    Tensor result(DType::i8, view.shape());
    unpack_features(view.layout, read(view), result.values<std::int8_t>().data());
    return result;
  }

  ThreadPool& pool;

 private:
  template <class T>
  static T* at_least(Tensor& buffer, Index count) {
    if (buffer.size() < count) buffer = Tensor(dtype_of<T>, {count});
    return reinterpret_cast<T*>(buffer.bytes());
  }

  const Memories& memories_;
  std::vector<Tensor> variables_;
  Tensor sums_, stream_, scratch_;
};

class SimulatedOp {
 public:
  virtual ~SimulatedOp() = default;
  virtual void run(RunState& state) const = 0;

  CubeView src;
  CubeView dst;
  std::vector<CubeView> operands;  ///< Its other inputs in memory
  bool works_in_place = false;     ///< Whether `dst` may be exactly a cube that it reads
};

using SimulatedOps = std::vector<std::unique_ptr<SimulatedOp>>;

// Each of these throws `Error` with the limit that the descriptors break.

std::unique_ptr<SimulatedOp> make_sdp(const SdpOp& op, const SdpSurface& surface,
                                      const Addresses& addresses);
std::unique_ptr<SimulatedOp> make_pdp(const PdpOp& op, const PdpSurface& surface,
                                      const Addresses& addresses);
std::unique_ptr<SimulatedOp> make_cpu_op(const CpuOp& op, const CpuBuffers& buffers,
                                         const Addresses& addresses);

inline void require_int8(DlaPrecision precision) {
  require(precision == DlaPrecision::int8, "its precision is not int8, the only one of nv_small");
}

struct ConvDescriptors {
  ConvOp op;
  ConvSurface surface;
};

/// Makes the convolutions of one task, in order. The tiles of one layer share their packed weights.
class ConvMaker {
 public:
  struct Filters;

  std::unique_ptr<SimulatedOp> make(const ConvDescriptors& conv, const Addresses& addresses);

 private:
  std::optional<ConvDescriptors> before_;
  std::map<std::vector<Index>, std::shared_ptr<const Filters>> filters_;
};

}  // namespace skerry::nvdla::sim
