#pragma once

// What was decided for a model, and what that is estimated to cost on the chip.

#include "targets/offload/accelerator.h"

namespace skerry::offload {

inline constexpr std::string_view cpu_device = "cpu";

/// A tensor that is not constant.
struct Port {
  std::string name;
  std::optional<Shape> shape;  ///< Absent if it depends on data
  QuantParams quant;
  int layer = -1;  ///< That writes it; negative for an input of the model
};

struct LayerInfo {
  std::string name;
  std::string op;  ///< Such as "Conv+Relu"
  Strings nodes;   ///< Empty if it only rounds a tensor to another scale
  int subgraph = 0;
  std::string reason;  ///< Why it is on the CPU; else empty
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  int bits = 32;
  Index macs = 0;
  Cost cost;  ///< On its own device
};

struct SubgraphInfo {
  std::string device;
  Strings nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::string file;  ///< In build/, if it has one of its own
  Index macs = 0;
  Cost cost;  ///< Of its layers

  // Both are 0 on the CPU. The first includes the call.
  double copy_in_seconds = 0;
  double copy_out_seconds = 0;

  bool is_offloaded() const { return device != cpu_device; }
  double copy_seconds() const { return copy_in_seconds + copy_out_seconds; }
};

/// A node that was replaced by a form that the accelerator has.
struct Rewrite {
  std::string node;
  std::string op;
  std::string form;  ///< Such as "as three 3x3 poolings"
};

struct Analysis {
  std::vector<LayerInfo> layers;        ///< In the order in which they run
  std::vector<SubgraphInfo> subgraphs;  ///< The same
  std::vector<Port> inputs;             ///< Of the model, by its own names
  std::vector<Port> outputs;
  std::vector<Rewrite> rewrites;

  bool is_float = false;  ///< Quantization was off: nothing was compiled, and no cost is estimated

  Index constant_bytes = 0;  ///< Of the offloaded subgraphs
  Index scratch_bytes = 0;   ///< Of the one that needs the most

  /// Of the multiply-adds, or of the layers if the model has none.
  double offloaded_share() const;

  /// Of all subgraphs, with their copies.
  Cost total() const;
  double copy_seconds() const;
};

/// Measured on the machine that emulates, for one run.
struct HostTimes {
  std::vector<double> subgraph_seconds;
  double copy_seconds = 0;  ///< Only converting between float and integers
  double seconds = 0;
};

}  // namespace skerry::offload
