#pragma once

// The interface of an accelerator. The partitioner, the reports and a compiled folder know nothing
// else about one.

#include <functional>
#include <map>
#include <optional>

#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "quantize/quantizer.h"
#include "targets/offload/layer.h"

namespace skerry::offload {

/// Throws `Error` if the layer breaks a limit. Users read the message as the reason for the
/// fallback, as in "its weights are not constant". It is also called before a model is quantized,
/// and must then check everything but the quantization.
using LimitCheck = void (*)(const Layer& layer);

/// An accelerator's operators. One without limits of its own has null.
using OperatorLimits = std::map<OpType, LimitCheck>;

/// The sustained rates from which the partitioner decides whether a subgraph is worth its copies.
struct Rates {
  double cpu_macs = 0;      ///< Float32 multiply-adds a second on the chip's own CPU
  double cpu_bytes = 0;     ///< Bytes a second that it reads and writes
  double copy_bytes = 0;    ///< Bytes a second, converted to or from the accelerator's form
  double call_seconds = 0;  ///< The time to start a subgraph and learn that it is done
};

/// The estimated cost of a layer, or of several.
struct Cost {
  double seconds = 0;
  Index ddr_read = 0;  ///< In bytes
  Index ddr_written = 0;

  Cost& operator+=(const Cost& other) {
    return *this = {seconds + other.seconds, ddr_read + other.ddr_read,
                    ddr_written + other.ddr_written};
  }
};

/// Thrown for a layer that is within the limits, but that cannot be compiled in its context. The
/// partitioner moves it to the CPU and tries again.
struct LayerRejected {
  std::string layer;
  std::string reason;
};

/// Receives the integers that each layer wrote, for debugging. `quant` may have no scale.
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

/// What an accelerator's compiler makes of one subnet.
struct CompiledSubnet {
  std::string bytes;        ///< The file's contents; empty if the target writes none
  std::vector<Cost> costs;  ///< One for each layer
  Index constant_bytes = 0;
  Index scratch_bytes = 0;  ///< For its tensors, inputs and outputs included
};

/// Describes how a model was split, for writing the files that the vendor's tools need.
struct VendorExport {
  const Model& model;   ///< What the folder keeps
  const Graph& source;  ///< The graph before Skerry quantized it, with the same names
  std::span<const Subnet> subnets;
  Strings cpu_nodes;  ///< The nodes on the CPU, except Quantize- and DequantizeLinear
  int max_subgraphs = 0;
};

struct VendorFiles {
  std::map<std::string, std::string> files;  ///< The files for `build/`, by name
  std::optional<std::string> model;          ///< Replaces the model if nodes were renamed
  std::string remark;  ///< One sentence, if the tools will not use Skerry's scales
};

/// The chip vendor's own tools, for a target whose last step from ONNX to a board needs them.
struct VendorTools {
  int newest_opset = 0;

  /// Throws if they cannot read a portable graph.
  void (*require_readable)(const Graph& graph) = nullptr;

  Strings files;  ///< The names of all files that `export_files` may write
  VendorFiles (*export_files)(const VendorExport& split) = nullptr;
};

struct Accelerator {
  std::string_view device;  ///< Its name in reports, where the other one is "cpu"

  OperatorLimits operators;
  LimitCheck common_limits = nullptr;  ///< Checked for every layer, after its operator's

  std::vector<int> bits;                  ///< The integer widths that it has: 8, 16 or both
  quantization::Constraints constraints;  ///< Leave its `operators` unset

  Rates rates;
  int max_subgraphs = 0;
  int max_layers = 0;  ///< In one subgraph; 0 for any number

  /// Compiles a subnet whose layers are quantized and within the limits. It may throw
  /// `LayerRejected`.
  CompiledSubnet (*compile)(const Subnet& subnet) = nullptr;

  /// `binary` is what `compile` returned, as read back from a folder, so it may be damaged.
  std::unique_ptr<Emulator> (*open)(const Subnet& subnet, std::string_view binary) = nullptr;

  /// The extension of a subgraph's file, such as ".nvdla". Empty if subgraphs have no files.
  std::string_view extension;

  const VendorTools* vendor_tools = nullptr;  ///< Null if Skerry writes all that a board needs

  std::string_view fixed_point_rule;  ///< A name for its arithmetic, kept in plan.json
  std::string_view caveat;            ///< What every report must say of the emulation
};

/// The time to convert those values between the CPU's form and the accelerator's.
double copy_seconds(const Rates& rates, const Graph& graph, const ValueIds& values);

/// The layer's time and memory traffic on the chip's CPU, assuming that nothing is cached.
Cost cpu_cost(const Rates& rates, const Layer& layer);

}  // namespace skerry::offload
