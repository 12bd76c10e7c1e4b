#include "targets/tda4vm/accelerator.h"

namespace skerry::tda4vm {

const offload::Accelerator& accelerator() {
  static const offload::Accelerator description = {
      .device = "c7x",
      .operators = operators(),
      .common_limits = check_formats,
      .bits = {8, 16},
      .constraints = {.signed_activations = true,
                      .symmetric_activations = true,
                      .per_channel_weights = false,
                      .unsigned_if_possible = true,
                      .always_equalize = true,
                      .symmetric_results = {Op::MatMul},
                      .symmetric_factors = true,
                      .width_changers = width_changers(),
                      .fallbacks = {{16, 4}, {quantization::float_bits, 100}}},

      // These are assumed, for one Cortex-A72 at 2 GHz and half its peak, and for a call through
      // OpenVX.
      .rates = {.cpu_macs = 4e9, .cpu_bytes = 2e9, .copy_bytes = 2e9, .call_seconds = 1e-4},
      .max_subgraphs = 16,
      .max_layers = 864,
      .compile = estimate,
      .open = open_emulator,
      .vendor_tools = &vendor_tools(),
      .fixed_point_rule = "exact sums, a 31-bit multiplier, and a shift that rounds halves up",
      .caveat =
          "TI's binary format is closed, so the last step needs TI's tools: give them "
          "build/tidl_options.json. The emulation is ours, not TI's, and nothing here ran on the "
          "chip.",
  };
  return description;
}

}  // namespace skerry::tda4vm
