// Prints inference.h, the interface of the generated code.

#include <fmt/ranges.h>
#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/text.h"
#include "targets/cortex_m/compiler/emit/footprint.h"
#include "targets/cortex_m/compiler/emit/sources.h"

namespace skerry::cortex_m {
namespace {

constexpr const char* frame = R"(//
// Write every input, call {name}_run(), and read the outputs. They share one arena: a run destroys
// its inputs, and writing an input may destroy an output. So copy out any state that goes back in.

#ifndef {NAME}_INFERENCE_H
#define {NAME}_INFERENCE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

// RAM is the arena and the stack. Flash is for a build with -O2.
#define {NAME}_ARENA_BYTES {arena}
#define {NAME}_SRAM_BYTES {ram}
#define {NAME}_FLASH_BYTES {flash}

#define {NAME}_INPUTS {inputs}
#define {NAME}_OUTPUTS {outputs}

// Gives {NAME}_OK, or else 1 plus the number of the step at which it stopped. The outputs are then
// not valid. Only a Gather stops it, with an index that is out of range.
#define {NAME}_OK 0
int {name}_run(void);
{rounding}{ports}
#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr const char* rounding = R"(
// To the nearest, with ties to even, within [low, high].
static inline int32_t {name}_quantize(float steps, int32_t zero, int32_t low, int32_t high) {{
  const float x = steps > 1e6F ? 1e6F : steps > -1e6F ? steps : -1e6F;
  int32_t n = (int32_t)x;
  const float rest = x - (float)n;
  n += (rest > 0.5F || (rest == 0.5F && (n & 1))) - (rest < -0.5F || (rest == -0.5F && (n & 1)));
  return n + zero < low ? low : n + zero > high ? high : n + zero;
}}
)";

bool is_quantized(const Port& port) {
  return is_float(port.model_dtype) && port.quant.dtype != DType::f32;
}

std::string list_text(const Shape& shape) {
  return shape.empty() ? "1" : format("{}", fmt::join(shape, ", "));
}

std::string converter(const FirmwarePlan& plan, const Port& port, const std::string& id,
                      bool is_input) {
  const std::string macro = uppercase(format("{}_{}", plan.name, id));
  const std::string_view stored = c_type(port.quant.dtype);
  const std::string_view given = c_type(port.model_dtype);
  const std::string bits = port.quant.dtype == DType::i8 ? "INT8" : "INT16";
  std::string locals;
  std::string statement = is_input ? "*data++ = {}" : "{} = *data++";
  if (is_quantized(port) && is_input) {
    locals = format(
        "  // Volatile, so that -ffast-math does not multiply by its rounded inverse.\n"
        "  volatile float scale = {}_SCALE;\n",
        macro);
    statement = format("*data++ = ({0}){1}_quantize({{}} / scale, {2}_ZERO, {3}_MIN, {3}_MAX)",
                       stored, plan.name, macro, bits);
  } else if (is_quantized(port)) {
    statement = format("{{}} = (float)(*data++ - {0}_ZERO) * {0}_SCALE", macro);
  } else if (stored != given) {
    statement = is_input ? format("*data++ = ({})({{}} + {}_ZERO)", stored, macro)
                         : format("{{}} = ({})(*data++ - {}_ZERO)", given, macro);
  }
  return format(
      "\n// {0} it as the model has it: {1} [{2}].\n"
      "static inline void {3}_{4}_{5}({6}{1}* values) {{\n"
      "  {7}{8}* data = {3}_{5}();\n{9}}}\n",
      is_input ? "Writes" : "Reads", given, list_text(port.model_shape), plan.name,
      is_input ? "write" : "read", id, is_input ? "const " : "", is_input ? "" : "const ", stored,
      locals + element_loops(port, format(fmt::runtime(statement), "values[{}]")));
}

std::string port_text(const FirmwarePlan& plan, const Port& port, std::size_t number,
                      bool is_input) {
  const std::string id = format("{}_{}", is_input ? "input" : "output", number);
  return format(
             "\n// The {0} '{1}'. An element stands for (element - ZERO) * SCALE.\n{2}"
             "#define {3}_RANK {4}\n#define {3}_SHAPE {{{5}}}\n#define {3}_SIZE {6}\n"
             "#define {3}_BYTES {7}\n#define {3}_SCALE {8}\n#define {3}_ZERO ({9})\n"
             "{10}{11}* {12}_{13}(void);\n",
             is_input ? "input" : "output", comment_text(port.name),
             is_in_order(port) ? ""
                               : format("// It is reordered: in the model's order, the axes of "
                                        "SHAPE have the strides {}.\n",
                                        list_text(port.strides)),
             uppercase(format("{}_{}", plan.name, id)), std::max<std::size_t>(port.shape.size(), 1),
             list_text(port.shape), element_count(port.shape), port.bytes(),
             literal(port.quant.scale()), port.quant.zero_point(), is_input ? "" : "const ",
             c_type(port.quant.dtype), plan.name, id) +
         converter(plan, port, id, is_input);
}

}  // namespace

std::string header_of(const FirmwarePlan& plan) {
  using fmt::arg;
  std::string ports;
  for (int i = 0; const Port& port : plan.inputs) ports += port_text(plan, port, i++, true);
  for (int i = 0; const Port& port : plan.outputs) ports += port_text(plan, port, i++, false);
  const Footprint size = footprint_of(plan);
  const bool rounds = std::ranges::any_of(plan.inputs, is_quantized);
  return banner(plan, "The interface") +
         filled(frame, plan, arg("arena", size.arena), arg("ram", size.ram()),
                arg("flash", size.flash()), arg("inputs", plan.inputs.size()),
                arg("outputs", plan.outputs.size()),
                arg("rounding", rounds ? filled(rounding, plan) : ""),
                arg("ports", ports + metadata_declarations(plan)));
}

}  // namespace skerry::cortex_m
