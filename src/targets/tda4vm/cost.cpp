#include "targets/tda4vm/accelerator.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/passes/match.h"

namespace skerry::tda4vm {
namespace {

constexpr double cycles_a_second = 1e9;

/// The size of one row of the matrix unit.
constexpr Index row_bytes = 64;

/// The MSMC is the memory on the chip. Its last eighth buffers weights and blocks of tensors.
constexpr Index msmc_bytes = 8 << 20;
constexpr Index tensor_room = msmc_bytes * 7 / 8;

// These three are fitted to TI's published times for three networks.
constexpr double layer_cycles = 19'000;
constexpr double matrix_efficiency = 0.475;
constexpr double depthwise_taps_a_cycle = 48;

// These two are assumed, and count reads and writes together. The DDR's peak is 17 bytes a cycle.
constexpr double ddr_bytes_a_cycle = 10;
constexpr double chip_bytes_a_cycle = 32;

/// Whether the layer only reshapes its input, and so costs nothing.
bool is_view(const Layer& layer) {
  return passes::only_reshapes(layer.op) && layer.in(0).quant == layer.out().quant;
}

/// In each cycle the unit multiplies one row by a square matrix, and loads one row of the next
/// matrix.
double matrix_cycles(Index rows, Index depth, Index columns, Index side) {
  const auto tiles = [&](Index streamed, Index held) {
    return std::max(streamed, side) * divide_up(held, side);
  };
  return static_cast<double>(std::min(tiles(rows, columns), tiles(columns, rows))) *
         static_cast<double>(divide_up(depth, side)) / matrix_efficiency;
}

double product_cycles(const Layer& layer) {
  const Operand& w = layer.in(1);
  const Operand& y = layer.out();
  const Index width = std::max({bits_of(layer.in(0)), bits_of(w), bits_of(y)}) / 8;
  const Index groups = layer.attributes.integer("group", 1);
  if (groups > 1 && w.shape[1] == 1)
    return static_cast<double>(layer.macs() * width) / depthwise_taps_a_cycle;
  const Index filters =
      layer.op.is_any_of({Op::Conv, Op::ConvTranspose}) ? y.shape[1] : y.shape.back();
  return static_cast<double>(groups) * matrix_cycles(filters / groups,
                                                     divide_up(layer.macs(), y.size()),
                                                     y.size() / filters, row_bytes / width);
}

/// Models the MSMC. A result stays there until its last reader if it fits when it is written, and
/// otherwise goes to DDR.
class OnChipMemory {
 public:
  explicit OnChipMemory(const offload::Subnet& subnet) {
    for (const Layer& layer : subnet.layers) {
      for (const Operand& x : layer.inputs) last_reader_[x.id] = &layer;
    }
    for (const Operand& y : subnet.outputs) leaving_.insert(y.id);
  }

  /// Advances past the layer, and returns the bytes that it moves to and from DDR.
  offload::Cost pass(const Layer& layer) {
    offload::Cost cost;
    for (const Operand& x : layer.inputs) {
      if (x && !held_.contains(x.id)) cost.ddr_read += x.bytes();
    }
    for (const Operand& y : layer.outputs) {
      if (!y) continue;
      live_ += y.bytes();
      if (leaving_.contains(y.id) || used_ + y.bytes() > tensor_room) {
        cost.ddr_written += y.bytes();
      } else {
        used_ += y.bytes();
        held_.insert(y.id);
      }
      sizes_[y.id] = y.bytes();
    }
    peak_ = std::max(peak_, live_);
    for (const Operand& x : layer.inputs) {
      if (last_reader_[x.id] != &layer || leaving_.contains(x.id)) continue;
      if (held_.erase(x.id) > 0) used_ -= x.bytes();
      live_ -= std::exchange(sizes_[x.id], 0);
    }
    return cost;
  }

  /// The most bytes of results that were needed at once, in either memory.
  Index peak() const { return peak_; }

 private:
  std::map<ValueId, const Layer*> last_reader_;
  std::map<ValueId, Index> sizes_;
  std::set<ValueId> leaving_;
  std::set<ValueId> held_;
  Index used_ = 0;
  Index live_ = 0;
  Index peak_ = 0;
};

}  // namespace

offload::CompiledSubnet estimate(const offload::Subnet& subnet) {
  offload::CompiledSubnet compiled;
  OnChipMemory on_chip_memory(subnet);
  for (const Layer& layer : subnet.layers) {
    Index tensor_bytes = 0;
    for (const Operand& x : layer.inputs) {
      if (x) (x.is_constant() ? compiled.constant_bytes : tensor_bytes) += x.bytes();
    }
    for (const Operand& y : layer.outputs) tensor_bytes += y ? y.bytes() : 0;
    offload::Cost cost = on_chip_memory.pass(layer);
    const double on_chip =
        is_view(layer) ? 0 : static_cast<double>(tensor_bytes) / chip_bytes_a_cycle;
    const double off_chip =
        static_cast<double>(cost.ddr_read + cost.ddr_written) / ddr_bytes_a_cycle;
    const double busy =
        std::max({is_product(layer) ? product_cycles(layer) : 0, on_chip, off_chip});
    cost.seconds = ((is_view(layer) ? 0 : layer_cycles) + busy) / cycles_a_second;
    compiled.costs.push_back(cost);
  }
  compiled.scratch_bytes = on_chip_memory.peak();
  for (const Operand& x : subnet.inputs) compiled.scratch_bytes += x.bytes();
  return compiled;
}

}  // namespace skerry::tda4vm
