#include "targets/cortex_m/compiler/emit/sources.h"

#include <algorithm>
#include <cmath>

#include "core/base/mapped.h"
#include "core/base/text.h"

namespace skerry::cortex_m {
namespace {

using fmt::arg;

constexpr const char* runtime_frame = R"(
#ifndef {NAME}_RUNTIME_H
#define {NAME}_RUNTIME_H

// Each model has its own kernels, so that several link into one firmware.
{names}
{extension}{text}#endif
)";

constexpr const char* plain_loops_message = R"(#if defined(SK_PLAIN) && defined(SK_CORTEX_M)
#pragma message("{name} runs on plain loops, several times slower than its assembly. That needs " \
                "GCC or Clang, little-endian, with flags such as {flags}. " \
                "For a core without that extension, compile the model for the target c.")
#endif

)";

constexpr const char* inference_frame = R"(
#include "inference.h"

{math}#include "cortexm_runtime.h"

// Define this to time the steps, or to feed a watchdog.
#ifndef SKERRY_AFTER_STEP
#define SKERRY_AFTER_STEP(number)
#endif

// Define these as the names of sections, in quotes, to choose where the arena and the weights go.
#ifdef SKERRY_ARENA_SECTION
#define SK_ARENA SK_ALIGNED __attribute__((section(SKERRY_ARENA_SECTION)))
#else
#define SK_ARENA SK_ALIGNED
#endif
#ifdef SKERRY_WEIGHTS_SECTION
#define SK_WEIGHTS SK_ALIGNED __attribute__((section(SKERRY_WEIGHTS_SECTION)))
#else
#define SK_WEIGHTS SK_ALIGNED
#endif

static union {{
  int8_t bytes[{NAME}_ARENA_BYTES];
  int32_t alignment;
}} arena SK_ARENA;
{steps}
{ends}
int {name}_run(void) {{
{calls}}}
{carried})";

constexpr const char* example = R"(//
// On a PC, it reads each input from standard input, as raw values in the model's own type and
// order, and prints the outputs. On a device, fill in the inputs yourself.

#include "inference.h"

#if defined(__unix__) || defined(__APPLE__)
#include <stdio.h>

int main(void) {{
{reads}
{run}{prints}  return 0;
}}
#else
int main(void) {{
{clears}  {name}_run();
  return 0;
}}
#endif
)";

constexpr const char* example_read = R"(  static {type} input_{i}[{NAME}_INPUT_{i}_SIZE];
  if (fread(input_{i}, sizeof(input_{i}), 1, stdin) != 1) {{
    fprintf(stderr, "expected %d values of {type} for input {i}\n", {NAME}_INPUT_{i}_SIZE);
    return 1;
  }}
  {name}_write_input_{i}(input_{i});
)";

constexpr const char* example_checked_run = R"(  if ({name}_run() != {NAME}_OK) {{
    fprintf(stderr, "an index is out of range\n");
    return 1;
  }}
)";

constexpr const char* example_print = R"(
  static {type} output_{i}[{NAME}_OUTPUT_{i}_SIZE];
  {name}_read_output_{i}(output_{i});
  for (int i = 0; i < {NAME}_OUTPUT_{i}_SIZE; ++i) printf("%.9g ", (double)output_{i}[i]);
  printf("\n");
)";

constexpr const char* example_clear =
    "  for (int32_t i = 0; i < {NAME}_INPUT_{i}_SIZE; ++i) {name}_input_{i}()[i] = "
    "{NAME}_INPUT_{i}_ZERO;\n";

constexpr const char* cmake_lists =
    R"(# Add this folder to a firmware with add_subdirectory, and link {name}_model.{flags}
cmake_minimum_required(VERSION 3.13)
project({name}_model LANGUAGES CXX)

add_library({name}_model STATIC inference.cpp cortexm_runtime.cpp)
target_include_directories({name}_model PUBLIC ${{CMAKE_CURRENT_SOURCE_DIR}})
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options({name}_model PRIVATE -O2 -fno-exceptions)
endif()

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable({name}_example main.cpp)
  target_link_libraries({name}_example PRIVATE {name}_model)
endif()
)";

std::string runtime_header(const FirmwarePlan& plan) {
  std::string names;
  for (const std::string& name : exported_functions(plan))
    names += format("#define {} {}_{}\n", name, plan.name, name);
  const Extension extension = plan.target->extension;
  return banner(plan, "The kernels") +
         filled(runtime_frame, plan, arg("names", names), arg("text", runtime_text(plan, ".h")),
                arg("extension", extension == Extension::dsp      ? "#define SK_FOR_DSP\n\n"
                                 : extension == Extension::helium ? "#define SK_FOR_HELIUM\n\n"
                                                                  : ""));
}

std::string runtime_source(const FirmwarePlan& plan) {
  const Target& target = *plan.target;
  std::string text = banner(plan, "The kernels") + "\n#include \"cortexm_runtime.h\"\n\n";
  if (target.extension != Extension::none && needs_part(plan, "alignment"))
    text += filled(plain_loops_message, plan, arg("flags", target.flags));
  text += runtime_text(plan, ".c");
  text.pop_back();
  return text;
}

/// Prints the arguments of each step. A constant is printed just before the first step that uses
/// it.
std::string steps_text(const FirmwarePlan& plan) {
  std::string text;
  Strings names(plan.constants.size());
  for (std::size_t number = 0; number < plan.calls.size(); ++number) {
    const Call& call = plan.calls[number];
    std::string arrays;
    std::string members;
    const auto add = [&](const std::string& value, const std::string& name) {
      members += format("    {:<40}  // {}\n", value + ",", name);
    };
    for (const auto& [name, constant, offset] : call.pointers) {
      if (constant < 0) {
        add(format("arena.bytes + {}", offset), name);
        continue;
      }
      const Tensor& values = plan.constants[constant];
      if (names[constant].empty()) {
        names[constant] = format("step{}_{}", number, name);
        arrays += array_text(values, names[constant], "SK_WEIGHTS");
      }
      const Index first = offset / static_cast<Index>(size_of(values.dtype()));
      add(first == 0 ? names[constant] : format("{} + {}", names[constant], first), name);
    }
    for (const auto& [name, words] : call.arguments) {
      const Strings texts = mapped(words, literal);
      add(texts.size() == 1 ? texts[0] : "{" + join(texts) + "}", name);
    }
    text += format("\n// {}{}\n{}static const sk_{}_args step{} = {{\n{}}};\n",
                   comment_text(call.label),
                   call.name.empty() ? "" : format(" '{}'", comment_text(call.name)), arrays,
                   call.kernel, number, members);
  }

  return text;
}

/// The body of the function that runs the model.
std::string calls_text(const FirmwarePlan& plan) {
  const bool has_floats = needs_part(plan, "float_mode");
  const auto leave = [&](std::string_view indent, const std::string& status) {
    return format("{}{}return {};\n",
                  has_floats ? format("{}sk_swap_float_mode(float_mode);\n", indent) : "", indent,
                  status);
  };
  std::string text = has_floats ? "  const int32_t float_mode = sk_swap_float_mode(0);\n" : "";
  for (std::size_t i = 0; i < plan.calls.size(); ++i) {
    const std::string call = format("sk_{}(&step{})", plan.calls[i].kernel, i);
    text += plan.calls[i].can_fail()
                ? format("  if ({} != 0) {{\n{}  }}\n", call, leave("    ", std::to_string(i + 1)))
                : format("  {};\n", call);
    text += format("  SKERRY_AFTER_STEP({});\n", i);
  }
  return text + leave("  ", uppercase(plan.name) + "_OK");
}

std::string inference_source(const FirmwarePlan& plan) {
  std::string ends;
  for (const bool is_input : {true, false}) {
    for (int i = 0; const Port& port : is_input ? plan.inputs : plan.outputs) {
      const std::string type = format("{}{}*", is_input ? "" : "const ", c_type(port.quant.dtype));
      ends += format("{0} {1}_{2}_{3}(void) {{ return ({0})(void*)(arena.bytes + {4}); }}\n", type,
                     plan.name, is_input ? "input" : "output", i++, port.offset);
    }
  }
  const bool needs_math = std::ranges::any_of(plan.constants, [](const Tensor& t) {
    return t.dtype() == DType::f32 &&
           !std::ranges::all_of(t.values<float>(), [](float x) { return std::isfinite(x); });
  });
  return banner(plan, "The weights and the steps") +
         filled(
             inference_frame, plan, arg("steps", steps_text(plan)), arg("ends", ends),
             arg("calls", calls_text(plan)), arg("carried", metadata_definitions(plan)),
             arg("math", needs_math ? "#include <math.h>  // Only for INFINITY and NAN\n\n" : ""));
}

}  // namespace

std::string example_source(const FirmwarePlan& plan) {
  const auto for_each = [&](const std::vector<Port>& ports, const char* pattern) {
    std::string text;
    for (std::size_t i = 0; i < ports.size(); ++i)
      text += filled(pattern, plan, arg("i", i), arg("type", c_type(ports[i].model_dtype)));
    return text;
  };
  const bool can_fail = std::ranges::any_of(plan.calls, &Call::can_fail);
  return banner(plan, "An example program") +
         filled(example, plan, arg("reads", for_each(plan.inputs, example_read)),
                arg("run", filled(can_fail ? example_checked_run : "  {name}_run();\n", plan)),
                arg("prints", for_each(plan.outputs, example_print)),
                arg("clears", for_each(plan.inputs, example_clear)));
}

std::string banner(const FirmwarePlan& plan, std::string_view purpose) {
  return format("// {} of the model {}, compiled by Skerry for {}. It is both C99 and C++.\n",
                purpose, plan.name, plan.target->name);
}

std::map<std::string, std::string> sources_of(const FirmwarePlan& plan) {
  const std::string_view flags = plan.target->flags;
  return {
      {"inference.h", header_of(plan)},
      {"inference.cpp", inference_source(plan)},
      {"cortexm_runtime.h", runtime_header(plan)},
      {"cortexm_runtime.cpp", runtime_source(plan)},
      {"main.cpp", example_source(plan)},
      {"CMakeLists.txt",
       filled(
           cmake_lists, plan,
           arg("flags", flags.empty() ? "" : format("\n# The toolchain should set {}.", flags)))},
  };
}

}  // namespace skerry::cortex_m
