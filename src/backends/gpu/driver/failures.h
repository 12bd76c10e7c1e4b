#pragma once

// The failures that both drivers meet, so that each is worded once.

#include "backends/gpu/driver/driver.h"

namespace skerry::gpu {

/// `bytes` were asked for; 0 if that is not known.
[[noreturn]] void fail_for_memory(const DeviceInfo& device, Index bytes = 0);

/// `cause` is the driver's word for it.
[[noreturn]] void fail_for_lost_device(const DeviceInfo& device, std::string_view cause);

/// Whether this process was forked from one that had used a driver. The driver's threads and
/// mappings are then gone, so a call might hang. Even what it made must not be freed.
bool is_forked_child();

inline constexpr std::string_view forked_child_objection =
    "this process was forked from one that had used a GPU, and no driver survives that; start it "
    "afresh, as the method 'spawn' of Python's multiprocessing does, or fork before the GPU's "
    "first use";

/// Throws in such a child. A driver calls this once it is loaded, and before each use.
void require_own_process();

}  // namespace skerry::gpu
