#pragma once

#include "tools/commands/compile/options.h"

namespace skerry {

struct InspectOptions : DisplayOptions {
  std::filesystem::path model;
  std::map<std::string, Shape> shapes;
  int threads = 1;  ///< The memory is worked out for this many. 0: one for each usable core

  /// The compilation to try, if it has a target.
  CompileOptions trial;

  InspectOptions() { trial.settings.bits = quantization::Bits::eight; }
};

Schema schema_of(InspectOptions& options);

}  // namespace skerry
