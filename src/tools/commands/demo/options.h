#pragma once

#include <filesystem>

#include "tools/commands/common/options.h"

namespace skerry {

struct DemoOptions : DisplayOptions {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";  ///< Where Debian puts it
  std::filesystem::path output = "skerry-demo";
  Index epochs = 6;
  int threads = 0;  ///< 0: one for each usable core
};

Schema schema_of(DemoOptions& options);

}  // namespace skerry
