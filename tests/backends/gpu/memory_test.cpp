#include "backends/gpu/twin_case.h"
#include "core/backend/transfer.h"

namespace skerry::gpu {
namespace {

TEST(GpuMemory, GivesBackWhatWasUploaded) {
  const auto gpu = test_backend();
  TwinCase c;
  for (const Index bytes : {0, 1, 7, 16, 20, 4099, (16 << 20) + 5}) {
    const Tensor sent = c.sample({bytes}, DType::u8, 0, 255);
    const Tensor there = copy_to(gpu.get(), sent, nullptr);
    const Tensor moved = copy_to(gpu.get(), there, gpu.get());
    EXPECT_TRUE(agree(copy_to(nullptr, moved, gpu.get()), sent, 0));
  }
}

}  // namespace
}  // namespace skerry::gpu
