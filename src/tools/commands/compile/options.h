#pragma once

#include "targets/target.h"
#include "tools/commands/quantize/options.h"

namespace skerry {

/// `output` is the folder. The samples are needed only for a float model.
struct CompileOptions : QuantizeOptions {
  const Target* target = nullptr;
  std::string name;  ///< For the code's identifiers; by default that of the model's file
  Budget budget;
  bool keeps_float = false;
  std::optional<int> max_subgraphs;  ///< On an accelerator
};

/// Of `skerry targets`.
struct TargetsOptions : DisplayOptions {};

Schema schema_of(CompileOptions& options);
Schema schema_of(TargetsOptions& options);

/// Adds `--target` and its limits, which `inspect` has too.
void add_target_options(Schema& schema, CompileOptions& options);

}  // namespace skerry
