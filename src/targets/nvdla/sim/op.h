#pragma once

// An op that was checked against the hardware's limits, and is ready to run.

#include <memory>

#include "core/platform/thread_pool.h"
#include "targets/nvdla/sim/memories.h"

namespace skerry::nvdla::sim {

/// The state of one run.
class RunState {
 public:
  RunState(const Memories& memories, ThreadPool& pool);

  /// A streamed view refers to the bytes that pass from the SDP to the PDP.
  const std::int8_t* read(const CubeView& view) const;
  std::int8_t* write(const CubeView& view);

  /// Returns room for the sums that a convolution streams to the SDP: pixel by pixel, with the
  /// channels padded to whole atoms.
  std::int32_t* new_sums(const FeatureLayout& layout);
  const std::int32_t* sums() const { return reinterpret_cast<const std::int32_t*>(sums_.bytes()); }

  /// Scratch memory for a convolution. It is valid until the next call.
  std::byte* scratch(Index bytes);

  Tensor dense(const CubeView& view) const;

  ThreadPool& pool;

 private:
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

}  // namespace skerry::nvdla::sim
