// What skerry::core links in place of core/passes/placement and core/runtime/device. It can open no
// device, so no engine of its own reaches these.

#include "core/base/error.h"
#include "core/passes/placement/placement.h"
#include "core/runtime/device_workspace.h"

namespace skerry {
namespace {

[[noreturn]] void refuse_device() {
  fail("skerry::core runs only on the CPU; link skerry::skerry");
}

}  // namespace

void passes::place(Graph& /*graph*/, const Backend& /*device*/, bool /*is_nested*/) {
  refuse_device();
}

void passes::order_segments(Graph& /*graph*/) { refuse_device(); }
void passes::upload_weights(Graph& /*graph*/, const Backend& /*device*/) { refuse_device(); }

std::unique_ptr<DeviceWorkspace> make_device_workspace(const Graph& /*graph*/,
                                                       const Backend& /*device*/,
                                                       ThreadPool& /*pool*/) {
  refuse_device();
}

}  // namespace skerry
