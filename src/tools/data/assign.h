#pragma once

#include <span>

#include "skerry/model_info.h"
#include "tools/data/files/listing.h"

namespace skerry {

/// The files that feed each of `inputs`, from arguments of the form PATH or NAME=PATH. Only an
/// optional input may be left with none.
std::vector<std::vector<Source>> assign_sources(std::span<const std::string> arguments,
                                                const std::vector<ValueInfo>& inputs,
                                                std::vector<std::string>& notes);

/// Such as "'x' (float32 [1, 3]), 'y' (int64 [])", for messages.
std::string value_list(const std::vector<ValueInfo>& values);

}  // namespace skerry
