#include "targets/cortex_m/compiler/emit/footprint.h"

#include <array>
#include <map>

#include "targets/cortex_m/compiler/emit/sources.h"

namespace skerry::cortex_m {
namespace {

/// A vector table, a reset handler that clears memory, and a `main` that moves the data.
constexpr Index start_up_bytes = 512;

/// Each call loads the address of its arguments and branches, and that address is stored beside it.
constexpr Index call_bytes = 12;

/// Each input and output has a function that returns its address, and a call that moves its data.
constexpr Index port_bytes = 32;

/// The size of the function that converts pixels into an input.
constexpr Index pixel_code_bytes = 128;

/// The measured size of a kernel file for each `Extension`, with GCC 12 at -O2. `python3 -m
/// tools.micro_sizes` prints these rows.
Index code_bytes(const std::string& part, Extension extension) {
  static const std::map<std::string, std::array<Index, 3>> sizes = {
      {"combine", {240, 264, 368}},    {"conv", {1112, 1952, 1144}},
      {"copy", {248, 512, 352}},       {"dense", {496, 744, 264}},
      {"depthwise", {704, 1208, 632}}, {"dot", {256, 264, 376}},
      {"exp", {448, 544, 536}},        {"float_conv", {544, 552, 496}},
      {"float_mode", {40, 40, 40}},    {"map", {2328, 2328, 2320}},
      {"max_pool", {424, 704, 440}},   {"pool", {888, 896, 888}},
      {"real", {352, 376, 360}},       {"recurrence", {1080, 1080, 1048}},
      {"resample", {200, 216, 208}},   {"softmax", {224, 224, 216}},
      {"table", {56, 56, 112}},        {"take", {192, 384, 280}},
  };
  const auto found = sizes.find(part);
  return found == sizes.end() ? 0 : found->second[static_cast<int>(extension)];
}

}  // namespace

Index weight_bytes(const FirmwarePlan& plan, const Call& call) {
  std::map<int, Index> sizes;
  for (const Pointer& pointer : call.pointers) {
    if (pointer.constant >= 0)
      sizes[pointer.constant] = static_cast<Index>(plan.constants[pointer.constant].byte_size());
  }
  Index total = 0;
  for (const auto& [constant, bytes] : sizes) total += bytes;
  return total;
}

Footprint footprint_of(const FirmwarePlan& plan) {
  Footprint size = {plan.arena_bytes, stack_bytes, 0, start_up_bytes};
  for (const Tensor& constant : plan.constants)
    size.constants += round_up(static_cast<Index>(constant.byte_size()), 4);
  for (const PixelInput& input : plan.pixel_inputs) {
    size.constants += static_cast<Index>(input.table.byte_size());
    size.code += pixel_code_bytes;
  }
  // Each label has a pointer and a terminating zero, and GCC aligns strings to four bytes.
  for (const std::string& label : plan.labels)
    size.constants += 4 + round_up(std::ssize(label) + 1, 4);
  for (const std::string& part : parts_needed(plan))
    size.code += code_bytes(part, plan.target->extension);
  size.code += call_bytes * std::ssize(plan.calls);
  size.code += port_bytes * (std::ssize(plan.inputs) + std::ssize(plan.outputs));
  for (const Call& call : plan.calls) {
    size.code += 4 * std::ssize(call.pointers);
    for (const Argument& argument : call.arguments) size.code += 4 * std::ssize(argument.words);
  }
  return size;
}

}  // namespace skerry::cortex_m
