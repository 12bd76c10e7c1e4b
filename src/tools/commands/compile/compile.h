#pragma once

#include "tools/commands/compile/compilation.h"
#include "tools/commands/quantize/command.h"
#include "tools/data/flag_values.h"

namespace skerry {

/// `output` is the folder. The samples are needed only for a float model.
struct CompileOptions : QuantizeOptions {
  const Target* target = nullptr;
  std::string name;  ///< For the code's identifiers; by default that of the model's file
  cortex_m::Budget budget;
  bool keeps_float = false;
  std::optional<int> max_subgraphs;  ///< On an accelerator
};

struct FitOptions : InspectOptions {
  const Target* target = nullptr;  ///< Without one, ask `inspect`
  cortex_m::Budget budget;
  Strings denied_operators;
  Strings denied_nodes;
  std::optional<int> max_subgraphs;                     ///< On an accelerator
  quantization::Bits bits = quantization::Bits::eight;  ///< The same
};

CompileResult compile(const CompileOptions& options, Progress& progress);
FitResult inspect_fit(const FitOptions& options);
QemuResult bench_on_qemu(const BenchOptions& options, Progress& progress);

}  // namespace skerry
