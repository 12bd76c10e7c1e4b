#include "core/base/mapped.h"
#include "core/base/text.h"
#include "targets/cortex_m/compiler/emit/sources.h"

namespace skerry::cortex_m {
namespace {

using fmt::arg;

constexpr const char* pixel_declarations = R"(
// The pictures of input {i} were prepared so:
// {description}
// The model sees (pixel * PIXEL_SCALE - PIXEL_MEAN) / PIXEL_STD. The lists are in the model's order
// of channels, which is blue first if PIXEL_BGR.
#define {ID}_HEIGHT {height}
#define {ID}_WIDTH {width}
#define {ID}_CHANNELS {channels}
#define {ID}_PIXEL_SCALE {scale}
#define {ID}_PIXEL_MEAN {{{mean}}}
#define {ID}_PIXEL_STD {{{deviation}}}
#define {ID}_PIXEL_BGR {bgr}

// Writes that input from {what}, row by row from the top.
// It scales, orders and quantizes them. Resize and crop the picture first, into a buffer of your own.
void {name}_write_pixels_{i}(const uint8_t pixels[{ID}_SIZE]);
)";

constexpr const char* pixel_definition = R"(
// What each value of a pixel becomes in input {i}{by}.
{table}{helper}
void {name}_write_pixels_{i}(const uint8_t pixels[{ID}_SIZE]) {{
  {type}* data = {name}_input_{i}();
{loops}}}
)";

/// Used when the device stores the channels in another order than a picture does.
constexpr const char* element_helper = R"(
// `at` counts the elements in the model's order.
static {type} pixel_element_{i}(const uint8_t* pixels, int32_t at) {{
  const int32_t channel = {channel};
  const uint8_t* pixel = pixels + ({first});
  return pixel_table_{i}[{row}pixel[{colour}]];
}}
)";

constexpr const char* label_declarations = R"(
// The names of the classes, in UTF-8.
#define {NAME}_LABEL_COUNT {count}
extern const char* const {name}_labels[{NAME}_LABEL_COUNT];
)";

std::string id_of(const FirmwarePlan& plan, const PixelInput& input) {
  return uppercase(format("{}_input_{}", plan.name, input.number));
}

std::string list_text(const Floats& values) { return join(mapped(values, literal)); }

std::string declarations(const FirmwarePlan& plan, const PixelInput& input) {
  const Index count = element_count(plan.inputs[input.number].shape);
  const Index pictures = count / (input.height * input.width * input.channels);
  const std::string what =
      format("{}HEIGHT x WIDTH {}", pictures > 1 ? format("{} pictures of ", pictures) : "",
             input.channels == 1 ? "gray bytes" : "pixels of red, green and blue");
  return filled(pixel_declarations, plan, arg("i", input.number), arg("ID", id_of(plan, input)),
                arg("description", input.description), arg("height", input.height),
                arg("width", input.width), arg("channels", input.channels),
                arg("scale", literal(input.scale)), arg("mean", list_text(input.mean)),
                arg("deviation", list_text(input.deviation)), arg("bgr", input.is_bgr ? 1 : 0),
                arg("what", what));
}

/// Whether the device stores pixel after pixel, each with its three channels together.
bool is_interleaved(const Port& port, const PixelInput& input) {
  const Index plane = input.height * input.width;
  Index position = 0;
  bool is_so = true;
  for_each_element(port, [&](Index at) {
    const Index channel = at / plane % 3;
    const Index place =
        input.is_planar ? (at / plane - channel) * plane + at % plane * 3 + channel : at;
    is_so = is_so && place == position++;
  });
  return is_so;
}

std::string definition(const FirmwarePlan& plan, const PixelInput& input) {
  const Port& port = plan.inputs[input.number];
  const std::string_view type = c_type(port.quant.dtype);
  const std::string table = format("pixel_table_{}", input.number);
  const bool has_rows = input.table.shape()[0] > 1;
  std::string helper;
  std::string loops;
  if (input.channels == 1) {
    loops = element_loops(port, format("*data++ = {}[pixels[{{}}]]", table));
  } else if (is_interleaved(port, input)) {
    loops = format("  for (int32_t i = 0; i < {}; i += 3) {{\n", element_count(port.shape));
    for (int c = 0; c < 3; ++c) {
      loops += format("    data[i + {}] = {}[{} + pixels[i + {}]];\n", c, table,
                      has_rows ? c * pixel_values : 0, input.is_bgr ? 2 - c : c);
    }
    loops += "  }\n";
  } else {
    const Index plane = input.height * input.width;
    helper = format(
        fmt::runtime(element_helper), arg("type", type), arg("i", input.number),
        arg("channel", input.is_planar ? format("at / {} % 3", plane) : "at % 3"),
        arg("first", input.is_planar ? format("(at / {0} - channel) * {0} + at % {0} * 3", plane)
                                     : "at - channel"),
        arg("row", has_rows ? format("channel * {} + ", pixel_values) : ""),
        arg("colour", input.is_bgr ? "2 - channel" : "channel"));
    loops = element_loops(port, format("*data++ = pixel_element_{}(pixels, {{}})", input.number));
  }
  return filled(pixel_definition, plan, arg("i", input.number), arg("ID", id_of(plan, input)),
                arg("by", has_rows ? ", for each channel" : ""),
                arg("table", array_text(input.table, table, "SK_ALIGNED")), arg("helper", helper),
                arg("type", type), arg("loops", loops));
}

}  // namespace

std::string metadata_declarations(const FirmwarePlan& plan) {
  std::string text;
  for (const PixelInput& input : plan.pixel_inputs) text += declarations(plan, input);
  if (plan.labels.empty()) return text;
  return text + filled(label_declarations, plan, arg("count", plan.labels.size()));
}

std::string metadata_definitions(const FirmwarePlan& plan) {
  std::string text;
  for (const PixelInput& input : plan.pixel_inputs) text += definition(plan, input);
  if (plan.labels.empty()) return text;
  const Strings items = mapped(plan.labels, string_literal);
  return text + format("\nconst char* const {}_labels[{}_LABEL_COUNT] = {{\n{}}};\n", plan.name,
                       uppercase(plan.name), wrapped(items, "    "));
}

}  // namespace skerry::cortex_m
