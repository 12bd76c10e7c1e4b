#pragma once

#include <span>

#include "core/base/shape.h"
#include "skerry/model_info.h"
#include "tools/data/files/listing.h"

namespace skerry {

/// The files that feed each of `inputs`, from arguments of the form PATH or NAME=PATH. Only an
/// optional input may be left with none.
std::vector<std::vector<Source>> assign_sources(std::span<const std::string> arguments,
                                                const std::vector<ValueInfo>& inputs,
                                                std::vector<std::string>& notes);

}  // namespace skerry
