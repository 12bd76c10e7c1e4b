#pragma once

// All that the partitioner, the analyzer and a compiled folder know of an accelerator.

#include <functional>
#include <map>
#include <optional>

#include "core/base/error.h"
#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "quantize/quantizer.h"
#include "targets/offload/layer.h"

namespace skerry::offload {

/// Throws `Error` if the layer is outside a limit. The message is the reason that users read, such
/// as "its weights are not constant". It also sees float layers, before a model is quantized, and
/// then judges all but their quantization.
using LimitCheck = void (*)(const Layer& layer);

struct Memory {
  std::string_view name;
  Index bytes = 0;
};

/// What decides whether a subgraph is worth its copies. All are sustained, and per second.
struct Rates {
  double cpu_macs = 0;      ///< Of the chip's own CPU, in float32
  double cpu_bytes = 0;     ///< That it reads and writes in other layers
  double copy_bytes = 0;    ///< Of the CPU's tensors, converted to or from the accelerator's form
  double call_seconds = 0;  ///< To start a subgraph and learn that it is done
};

/// An estimate, for one layer.
struct Cost {
  double seconds = 0;
  Index ddr_read = 0;  ///< In bytes
  Index ddr_written = 0;

  Cost& operator+=(const Cost& other) {
    return *this = {seconds + other.seconds, ddr_read + other.ddr_read,
                    ddr_written + other.ddr_written};
  }
};

/// A layer that is within its limits, but that cannot be compiled where it stands. The partitioner
/// gives it to the CPU, and tries again.
struct LayerRejected {
  std::string layer;
  std::string reason;
};

/// Gets the integers that each layer wrote, for debugging. Their scale may be unknown.
using LayerObserver =
    std::function<void(const std::string& layer, const Tensor& numbers, const QuantParams& quant)>;

/// Emulates one subgraph. Several threads may call `run` at once.
class Emulator {
 public:
  virtual ~Emulator() = default;

  /// Tensors have the order, types and shapes of the subnet's. `watcher` may be empty.
  virtual Tensors run(std::span<const Tensor> inputs, ThreadPool& pool,
                      const LayerObserver& watcher) const = 0;
};

/// What a back end makes of one subnet.
struct CompiledSubnet {
  std::string bytes;        ///< Of its file; empty if the back end writes none for a subgraph
  std::vector<Cost> costs;  ///< One for each layer
  Index constant_bytes = 0;
  Index scratch_bytes = 0;  ///< For its tensors, inputs and outputs included
};

/// How a model was split, for the files that a maker's own tools need.
struct VendorExport {
  const Model& model;   ///< What the folder keeps
  const Graph& source;  ///< With the same names, before it was quantized, unless it came so
  std::span<const Subnet> subnets;
  Strings cpu_nodes;  ///< All that fell back, but QuantizeLinear and DequantizeLinear
  int max_subgraphs = 0;
};

struct VendorFiles {
  std::map<std::string, std::string> files;  ///< Of `build/`, by name
  std::optional<std::string> model;  ///< The bytes to keep instead, if some nodes needed new names
  std::string remark;                ///< One sentence, if the tools will not use Skerry's scales
};

/// A maker's own tools, which take an ONNX model the last step to a board.
struct VendorTools {
  int newest_opset = 0;

  /// Throws if they cannot read a portable graph.
  void (*require_readable)(const Graph& graph) = nullptr;

  Strings files;  ///< All that `export_files` may give
  VendorFiles (*export_files)(const VendorExport& split) = nullptr;
};

struct Accelerator {
  std::string_view device;  ///< In reports, beside "cpu"

  /// Its operators. The limits may be null.
  std::map<OpType, LimitCheck> operators;
  LimitCheck common_limits = nullptr;  ///< For every layer, after its own: formats, ranks and sizes

  std::vector<int> bits;                  ///< The widths that it has, of 8 and 16
  quantization::Constraints constraints;  ///< Its `operators` are filled in from the above
  std::vector<Memory> memories;
  Rates rates;
  int max_subgraphs = 0;
  int max_layers = 0;  ///< In one subgraph; 0 for any number

  /// Gets quantized layers that are within the limits. It may throw `LayerRejected`.
  CompiledSubnet (*compile)(const Subnet& subnet) = nullptr;

  /// `binary` is what `compile` gave, as a folder holds it: it may be damaged.
  std::unique_ptr<Emulator> (*open)(const Subnet& subnet, std::string_view binary) = nullptr;

  /// Of a program's file, such as ".nvdla". Empty if there is none.
  std::string_view extension;

  const VendorTools* vendor_tools = nullptr;  ///< Null if Skerry writes all that a board needs

  std::string_view fixed_point_rule;  ///< A name for its arithmetic, kept in plan.json
  std::string_view caveat;            ///< What every report must say of the emulation
};

}  // namespace skerry::offload
