#pragma once

#include <stdexcept>

#include "skerry/api.h"

namespace skerry {

/// The one exception type. Its message names the cause and, where there is one, the way out.
class SKERRY_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace skerry
