#include "targets/compiled_folder.h"

#include <gtest/gtest.h>

namespace skerry {
namespace {

TEST(BuildFiles, WithoutAPlanAreThoseOfAnyTarget) {
  for (const char* name : {"inference.h", "main.cpp", "CMakeLists.txt", "model.nvdla",
                           "model_12.nvdla", "tidl_options.json", "README.txt"})
    EXPECT_TRUE(is_build_file(name, "")) << name;
  for (const char* name : {"", "model", "model_.nvdla", "model_old.nvdla", "model2.nvdla",
                           "my_model.nvdla", "notes.txt"})
    EXPECT_FALSE(is_build_file(name, "")) << name;
}

TEST(BuildFiles, WithAPlanAreThoseOfItsTarget) {
  EXPECT_TRUE(is_build_file("README.txt", R"({"target": "tda4vm"})"));
  EXPECT_FALSE(is_build_file("README.txt", R"({"target": "cortex-m4"})"));
  EXPECT_TRUE(is_build_file("model_0.nvdla", R"({"target": "nvdla-small"})"));
  EXPECT_FALSE(is_build_file("model_0.nvdla", R"({"target": "c"})"));
}

}  // namespace
}  // namespace skerry
