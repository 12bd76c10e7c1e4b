#include "train/artifacts/checkpoint.h"

#include <gtest/gtest.h>

namespace skerry {
namespace {

Checkpoint example() {
  const auto pair = [](float a, float b) { return Tensor::of<float>({1, 2}, {a, b}); };
  return {.trainable = {{"w", pair(1, 2)}},
          .frozen = {{"shape", Tensor::of<Index>({}, {7})}, {"none", Tensor(DType::u8, {0, 3})}},
          .optimizer = {{5, 0.25F, {{"w", {pair(3, 4), pair(5, 6)}}}}},
          .properties = {{"epoch", Index{1} << 40}, {"loss", 0.5F}, {"note", "ünï"}, {"zero", 0}}};
}

Checkpoint parsed(std::string_view bytes) {
  return load_checkpoint(std::as_bytes(std::span(bytes)));
}

TEST(Checkpoint, ComesBackAsItWasSavedAtAnyAlignment) {
  const std::string bytes = checkpoint_bytes(example());
  const Checkpoint back = parsed(std::string_view(" " + bytes).substr(1));
  EXPECT_EQ(back.find("w")->shape(), (Shape{1, 2}));
  EXPECT_EQ(back.find("shape")->values<Index>()[0], 7);
  EXPECT_EQ(back.optimizer.value().moments.at("w").at(1).values<float>()[1], 6);
  EXPECT_EQ(back.properties, example().properties);
  EXPECT_EQ(checkpoint_bytes(back), bytes);
}

TEST(Checkpoint, DamageIsAnErrorOrHarmless) {
  const std::string bytes = checkpoint_bytes(example());
  int refused = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i + 8 < bytes.size()) {  // The rest may be padding.
      EXPECT_THROW(parsed(bytes.substr(0, i)), Error) << i;
    }
    for (const char flip : {'\x01', '\x10', '\xff'}) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ flip);
      try {
        parsed(damaged);
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, bytes.size());
}

}  // namespace
}  // namespace skerry
