#pragma once

#include "backends/gpu/driver/driver.h"

namespace skerry::gpu {

/// A driver that poses as a GPU of NVIDIA's, so that the binders choose that GPU's kernels. It
/// compiles them with NVRTC and runs none, so the tests' results mean nothing. What counts are the
/// lines that it prints: "nvrtc: clean FILES", or "nvrtc: FAULT FILES" and then NVRTC's log, for a
/// kernel that does not compile, or that spills or has a stack frame.
///
/// `name` is "sm_87" for a Jetson Orin Nano, or "sm_90" for an H100. With SKERRY_TEST_SAMPLE=N, it
/// compiles only the first N kernels that come from the same files.
std::unique_ptr<Driver> make_compile_only_driver(std::string_view name);

}  // namespace skerry::gpu
