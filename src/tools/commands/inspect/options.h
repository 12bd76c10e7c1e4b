#pragma once

#include "tools/commands/compile/options.h"

namespace skerry {

struct InspectOptions : DisplayOptions {
  std::filesystem::path model;
  std::map<std::string, Shape> shapes;
  int threads = 1;  ///< That the memory is worked out for; 0: one for each usable core
};

struct FitOptions : InspectOptions {
  const Target* target = nullptr;  ///< Without one, ask `inspect`
  Budget budget;
  Strings denied_operators;
  Strings denied_nodes;
  std::optional<int> max_subgraphs;                     ///< On an accelerator
  quantization::Bits bits = quantization::Bits::eight;  ///< The same
};

Schema schema_of(FitOptions& options);

}  // namespace skerry
