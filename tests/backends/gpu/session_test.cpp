#include "skerry/session.h"

#include "backends/gpu/twin_case.h"
#include "core/onnx/writer/writer.h"

namespace skerry::gpu {
namespace {

TEST(GpuSession, TakesTheBackEndOfItsOptions) {
  TwinCase twin;
  const Var x = twin.input({3, 5});
  Model model = twin.model({x * twin.weights({5})});
  model.info.outputs[0].name = "y";
  const std::string file = onnx_bytes(model);
  const std::span bytes = std::as_bytes(std::span(file));
  const std::string driver(name_of(test_device().info().api));

  const Session on_cpu(bytes, {.threads = 1});
  const Session on_gpu(bytes, {.threads = 1, .backend = driver});
  EXPECT_EQ(on_cpu.backend(), "cpu");
  EXPECT_EQ(on_gpu.backend(), driver);
  EXPECT_TRUE(agree(on_gpu.run(twin.inputs())[0], on_cpu.run(twin.inputs())[0], 120));

  const Session rounded(bytes, {.backend = driver, .precision = "tf32"});
  EXPECT_EQ(rounded.precision(), test_device().info().tf32_tile ? "tf32" : "fp32");
  EXPECT_THROW(Session(bytes, {.backend = "metal"}), Error);
  EXPECT_THROW(Session(bytes, {.precision = "fp16"}), Error);
  EXPECT_THROW(Session(bytes, {.backend = driver, .precision = "bf16"}), Error);
}

}  // namespace
}  // namespace skerry::gpu
