#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "skerry/dtype.h"

namespace skerry {

/// One axis as a model declares it.
struct Dimension {
  std::int64_t size = -1;  ///< Negative if the caller chooses
  std::string name;        ///< Such as "batch"; may be empty
};

/// An input or output as a model declares it.
struct ValueInfo {
  std::string name;
  DType dtype = DType::undefined;               ///< For a sequence, that of its tensors
  std::optional<std::vector<Dimension>> shape;  ///< Absent if even the rank is open
  bool sequence = false;
  bool optional = false;
};

/// What a model says about itself.
struct ModelInfo {
  std::vector<ValueInfo> inputs;  ///< Those that a caller feeds: no weights
  std::vector<ValueInfo> outputs;
  std::string producer;
  std::string producer_version;
  std::string graph_name;
  std::string graph_description;
  std::string domain;
  std::string description;
  std::int64_t version = 0;
  int opset = 0;  ///< Of the default domain
  std::map<std::string, std::string> metadata;
};

}  // namespace skerry
