#pragma once

#include <filesystem>

#include "core/base/shape.h"

namespace skerry {

struct DemoOptions {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";  ///< Where Debian puts it
  std::filesystem::path output = "skerry-demo";
  Index epochs = 6;
  int threads = 0;  ///< 0: one for each usable core
};

}  // namespace skerry
