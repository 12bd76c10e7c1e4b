#include "targets/target.h"

#include <array>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"
#include "targets/nvdla/accelerator.h"
#include "targets/tda4vm/accelerator.h"

namespace skerry {
namespace {

constexpr std::string_view sources = "C source files";

constexpr auto all = std::to_array<Target>({
    {"cortex-m4", "CMSIS-NN-DEFAULT", "Arm Cortex-M4, with the DSP extension", sources,
     Extension::dsp, "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mthumb -mfloat-abi=hard"},
    {"cortex-m7", "", "Arm Cortex-M7, with the DSP extension", sources, Extension::dsp,
     "-mcpu=cortex-m7 -mfpu=fpv5-d16 -mthumb -mfloat-abi=hard"},
    {"cortex-m55", "", "Arm Cortex-M55, with Helium", sources, Extension::helium,
     "-mcpu=cortex-m55 -mthumb -mfloat-abi=hard"},
    {"c", "", "Any CPU of 32 bits or more, in plain C", sources},
    {.name = "nvdla-small",
     .alias = "NVDLA-NV-SMALL-DEFAULT",
     .summary = "NVIDIA's open accelerator NVDLA, as nv_small",
     .produces = "loadables for NVIDIA's runtime",
     .accelerator = nvdla::accelerator},
    {.name = "tda4vm",
     .alias = "am68pa",
     .summary = "TI TDA4VM: the C7x DSP with its matrix unit",
     .produces = "a QDQ model, and options for TI's tools",
     .accelerator = tda4vm::accelerator},
});

}  // namespace

std::span<const Target> targets() { return all; }

const Target& find_target(std::string_view name) {
  const std::string wanted = lowercase(name);
  std::vector<std::string> names;
  for (const Target& target : all) {
    if (wanted == target.name || (!wanted.empty() && wanted == lowercase(target.alias)))
      return target;
    names.emplace_back(target.name);
  }
  fail("there is no target '{}'; the targets are {}", printable(name), join(names));
}

}  // namespace skerry
