#pragma once

// How a model was split, and what that is estimated to cost on the chip.

#include "targets/offload/accelerator.h"

namespace skerry::offload {

inline constexpr std::string_view cpu_device = "cpu";

/// A tensor that is not constant.
struct Port {
  std::string name;
  std::optional<Shape> shape;  ///< Absent if it depends on data
  QuantParams quant;
  int layer = -1;  ///< The layer that writes it, or -1 for an input of the model
};

struct LayerInfo {
  std::string name;
  std::string op;  ///< Such as "Conv+Relu"
  Strings nodes;   ///< Empty if it only requantizes a tensor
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
  Cost cost;  ///< The sum over its layers

  // Both are 0 for a subgraph on the CPU. The first includes the time to call the accelerator.
  double copy_in_seconds = 0;
  double copy_out_seconds = 0;

  bool is_offloaded() const { return device != cpu_device; }
  double copy_seconds() const { return copy_in_seconds + copy_out_seconds; }
};

/// A node that was replaced by equivalent operators that the accelerator supports.
struct Rewrite {
  std::string node;
  std::string op;
  std::string form;  ///< Such as "as three 3x3 poolings"
};

struct Analysis {
  std::vector<LayerInfo> layers;        ///< In the order in which they run
  std::vector<SubgraphInfo> subgraphs;  ///< Also in that order
  std::vector<Port> inputs;             ///< The model's inputs, by their original names
  std::vector<Port> outputs;
  std::vector<Rewrite> rewrites;

  bool is_float = false;  ///< Quantization was off: nothing was compiled, and no cost is estimated

  Index constant_bytes = 0;  ///< The sum over the offloaded subgraphs
  Index scratch_bytes = 0;   ///< The most that any subgraph needs

  /// The fraction of multiply-adds that is offloaded, or of layers if the model has no
  /// multiply-adds.
  double offloaded_share() const;

  /// The cost of all subgraphs, including their copies.
  Cost total() const;
  double copy_seconds() const;
};

/// The times of one emulated run on this machine.
struct HostTimes {
  std::vector<double> subgraph_seconds;
  double copy_seconds = 0;  ///< Spent converting between float and integers
  double seconds = 0;
};

}  // namespace skerry::offload
