#include "tools/cli/quantize_flags.h"

#include <array>

#include "core/base/text.h"
#include "tools/data/flag_values.h"

namespace skerry::cli {
namespace {

using quantization::Bits;
using quantization::Settings;
using Text = const std::string&;

int whole(const char* flag, Text text, int least, int most) {
  return static_cast<int>(parse_count(flag, text, least, most));
}

void set_bits(Settings& settings, Text text) {
  const std::optional<Bits> bits = quantization::bits_named(text);
  require(bits.has_value(), "--bits needs auto, 8, 16 or mixed, but got '{}'", text);
  settings.bits = *bits;
}

void set_snr(Settings& settings, Text text) {
  settings.min_snr_db = parse_number(text);
  require(settings.min_snr_db.has_value(), "--min-snr needs decibels, such as 30, but got '{}'",
          text);
}

void set_loss(Settings& settings, Text text) {
  const bool percent = text.ends_with('%');
  const double number = parse_number(text.substr(0, text.size() - (percent ? 1 : 0))).value_or(-1);
  const double loss = percent ? number / 100 : number;
  require(loss >= 0 && loss < 1,
          "--max-accuracy-loss needs a fraction or a percentage, such as 0.01 or 1%, but got '{}'",
          text);
  settings.max_accuracy_loss = loss;
}

void set_operators(Settings& settings, Text text) {
  auto& operators = settings.constraints.operators;
  if (!operators) operators.emplace();
  Strings entries;
  append_names(entries, "--operators", text);
  for (const std::string& entry : entries) {
    const std::size_t colon = entry.find(':');
    const std::string width = colon == std::string::npos ? "" : entry.substr(colon);
    require(width.empty() || width == ":8" || width == ":16",
            "--operators needs entries such as Conv, Add:8 or Softmax:16, but got '{}'", entry);
    std::vector<int>& widths = (*operators)[OpType(entry.substr(0, colon))];
    if (width != ":16") widths.push_back(8);
    if (width != ":8") widths.push_back(16);
  }
}

constexpr const char* method = "Precision (lists have commas; names may have * and ?)";
constexpr const char* target = "Rules for the integers, to suit a chip or another runtime";

constexpr auto flags = std::to_array<SettingFlag>({
    {method, "--bits", "WIDTH",
     "auto (default): 8, and wider wherever that would spoil\nthe model. Or 8, 16, or mixed: 16 "
     "where a goal needs it",
     set_bits},
    {method, "--min-snr", "DB", "The signal to noise that mixed must reach (default 30)", set_snr},
    {method, "--max-accuracy-loss", "LOSS",
     "The accuracy that mixed may lose (default 1%, if the\nsamples have a truth)", set_loss},
    {method, "--accuracy-level", "N", "0: minimum and maximum. 1 (default): least error",
     [](Settings& s, Text text) { s.accuracy_level = whole("--accuracy-level", text, 0, 1); }},
    {method, "--iterations", "N", "Rounds of bias correction",
     [](Settings& s, Text text) { s.iterations = whole("--iterations", text, 0, 1000); }},
    {method, "--widen", "NAMES", "Layers to give 16 bits",
     [](Settings& s, Text text) { append_names(s.wide_nodes, "--widen", text); }},
    {method, "--widen-weights", "NAMES", "Layers whose weights alone get 16 bits",
     [](Settings& s, Text text) { append_names(s.wide_weight_nodes, "--widen-weights", text); }},
    {method, "--deny", "OPS", "Operators to keep in float, on the CPU",
     [](Settings& s, Text text) { append_names(s.denied_operators, "--deny", text); }},
    {method, "--deny-nodes", "NAMES", "Layers to keep in float, on the CPU",
     [](Settings& s, Text text) { append_names(s.denied_nodes, "--deny-nodes", text); }},

    {target, "--signed", nullptr, "Signed activations",
     [](Settings& s, Text) { s.constraints.signed_activations = true; }},
    {target, "--symmetric", nullptr, "Activations whose range is centred on 0",
     [](Settings& s, Text) { s.constraints.symmetric_activations = true; }},
    {target, "--per-tensor", nullptr, "One scale for all of a layer's weights",
     [](Settings& s, Text) { s.constraints.per_channel_weights = false; }},
    {target, "--power-of-two", nullptr, "Scales that are powers of two",
     [](Settings& s, Text) { s.constraints.power_of_two_scales = true; }},
    {target, "--weight-bits", "N", "Of the weights in 8-bit layers (default 8)",
     [](Settings& s, Text text) { s.constraints.weight_bits = whole("--weight-bits", text, 2, 8); },
     true},
    {target, "--wide-weight-bits", "N", "Of the weights in 16-bit layers (default 16)",
     [](Settings& s, Text text) {
       s.constraints.wide_weight_bits = whole("--wide-weight-bits", text, 2, 16);
     }},
    {target, "--operators", "OPS", "Quantize only these, such as Conv,Add:8,Softmax:16",
     set_operators, true},
});

}  // namespace

std::span<const SettingFlag> quantize_flags() { return flags; }

void check_flags(const Settings& settings) {
  require(settings.bits == Bits::mixed || !(settings.min_snr_db || settings.max_accuracy_loss),
          "--min-snr and --max-accuracy-loss need --bits mixed");
}

}  // namespace skerry::cli
