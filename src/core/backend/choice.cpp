#include "core/backend/choice.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/platform/cpu.h"

namespace skerry {

void BackendChoice::check() const {
  require(name != "cpu" || precision == Precision::f32 || precision == Precision::bf16,
          "{} is for a GPU's matrix units; choose the back end gpu, or use fp32 or bf16 on the CPU",
          name_of(precision));
  require(!needs_gpu() || precision != Precision::bf16,
          "bf16 is for the CPU; on a GPU, use fp32, fp16 or tf32");
}

BackendChoice parse_backend(std::string_view name, std::string_view precision) {
  require(std::ranges::count(backend_names, name) > 0,
          "backend is '{}'; set it to 'cpu', 'gpu', 'vulkan', 'cuda' or 'auto'", name);
  const auto* found = std::ranges::find(precision_names, precision);
  require(found != precision_names.end(),
          "precision is '{}'; set it to 'fp32' or 'bf16', or for a GPU to 'fp16' or 'tf32'",
          precision);
  return {std::string(name), static_cast<Precision>(found - precision_names.begin())};
}

ChosenBackend open_backend(const BackendChoice& choice, const std::filesystem::path& model) {
  choice.check();
  ChosenBackend chosen = {.asked = choice, .precision = choice.precision};
  if (choice.name == "cpu") return chosen;

  std::error_code missing;
  const bool is_compiled = is_directory(model, missing);
  require(!is_compiled || !choice.needs_gpu(),
          "'{}' is a folder, and only the CPU emulates a compiled one; choose the back end cpu, or "
          "give the GPU an ONNX file",
          model.string());
  const bool wants_bf16 = choice.precision == Precision::bf16;
  if (!is_compiled)
    chosen.device = open_device(choice.name, wants_bf16 ? Precision::f32 : choice.precision);
  if (chosen.device) chosen.status = status_of(*chosen.device);

  const bool has_units = chosen.device
                             ? std::ranges::count(chosen.status.precisions, choice.precision) > 0
                             : wants_bf16 && !is_compiled && has_bf16(default_isa());
  if (has_units || choice.precision == Precision::f32) return chosen;
  chosen.precision = Precision::f32;
  chosen.warning =
      is_compiled
          ? format("a compiled folder has its own precision, so {} is not used",
                   name_of(choice.precision))
          : format("{} has no units for {}, so it computes in fp32",
                   chosen.device ? chosen.status.device : "the CPU", name_of(choice.precision));
  return chosen;
}

}  // namespace skerry
