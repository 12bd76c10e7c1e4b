#include "targets/target.h"

#include <array>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"
#include "targets/cortex_m/open_folder.h"
#include "targets/nvdla/accelerator.h"
#include "targets/offload/compiler/split_model.h"
#include "targets/tda4vm/accelerator.h"

namespace skerry {
namespace {

constexpr std::string_view sources = "C source files";

constexpr auto all = std::to_array<Target>({
    {"cortex-m4", "CMSIS-NN-DEFAULT", "Arm Cortex-M4, with the DSP extension", sources,
     cortex_m::open_folder, Extension::dsp,
     "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mthumb -mfloat-abi=hard",
     QemuBoard{"mps2-an386", 0x40028018, 3.2, 0x20000000, 0x21000000}},
    {"cortex-m7", "", "Arm Cortex-M7, with the DSP extension", sources, cortex_m::open_folder,
     Extension::dsp, "-mcpu=cortex-m7 -mfpu=fpv5-d16 -mthumb -mfloat-abi=hard",
     QemuBoard{"mps2-an500", 0x40028018, 3.2, 0x20000000, 0x60000000}},
    {"cortex-m55", "", "Arm Cortex-M55, with Helium", sources, cortex_m::open_folder,
     Extension::helium, "-mcpu=cortex-m55 -mthumb -mfloat-abi=hard",
     QemuBoard{"mps3-an547", 0x49302018, 2.56, 0x21000000, 0x60000000}},
    {"c", "", "Any CPU of 32 bits or more, in plain C", sources, cortex_m::open_folder},
    {.name = "nvdla-small",
     .alias = "NVDLA-NV-SMALL-DEFAULT",
     .summary = "NVIDIA's open accelerator NVDLA, as nv_small",
     .produces = "loadables for NVIDIA's runtime",
     .open = offload::open_folder,
     .accelerator = nvdla::accelerator},
    {.name = "tda4vm",
     .alias = "am68pa",
     .summary = "TI TDA4VM: the C7x DSP with its matrix unit",
     .produces = "a QDQ model, and options for TI's tools",
     .open = offload::open_folder,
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
