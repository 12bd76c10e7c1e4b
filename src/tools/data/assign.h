#pragma once

#include "core/base/shape.h"
#include "skerry/model_info.h"
#include "tools/data/files/listing.h"

namespace skerry {

/// The files and arrays that feed each of `inputs`. Only an
/// optional input may be left with none.
std::vector<std::vector<SampleSource>> assign_sources(const DataPaths& arguments,
                                                      const std::vector<ValueInfo>& inputs,
                                                      std::vector<std::string>& notes);

}  // namespace skerry
