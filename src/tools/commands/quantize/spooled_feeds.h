#pragma once

#include <functional>

#include "tools/data/dataset.h"

namespace skerry {

/// Gives the inputs of the next run of a model, or nothing at the end. It can be read only once.
using FeedStream = std::function<std::optional<Tensors>(const ModelInfo&)>;

/// Checks each feed against `model`, and stores it in a temporary file in `folder`. Each feed is
/// one sample. With `by_rows`, each row along the first axis is one, if all inputs share that axis.
std::unique_ptr<Dataset> spool_feeds(const FeedStream& next, const ModelInfo& model,
                                     const std::filesystem::path& folder, bool by_rows);

}  // namespace skerry
