#include "targets/nvdla/compiler/sdp_config.h"

#include <cmath>
#include <cstring>

namespace skerry::nvdla::compiler {
namespace {

using Alu = SdpUnit::Alu;
using Mode = SdpUnit::Mode;
using Type = SdpUnit::Type;

constexpr double largest_operand = 32767;

/// Two int8 values differ by less than this.
constexpr double span = 256;

/// The most fraction bits in the 32-bit values that pass between units. It leaves 17 bits for the
/// integer part.
constexpr int most_fraction_bits = 14;

/// The largest error allowed, in units of the result's scale. A fused sum gets less, because its
/// layers can also run separately.
constexpr double tolerance = 0.9, fused_tolerance = 0.5;

void require_precision(bool is_precise) {
  require(is_precise, "its scales are too far apart for the accelerator's 16-bit operands");
}

double peak_of(const Reals& values) {
  double peak = 0;
  for (const double value : values) {
    require(std::isfinite(value), "one of its constants is not finite");
    peak = std::max(peak, std::abs(value));
  }
  return peak;
}

/// The least `e` in [`least`, 64] for which `peak / 2^e` is within 16 bits.
int exponent_for(double peak, int least) {
  int exponent = least;
  while (exponent < 64 && std::ldexp(peak, -exponent) > largest_operand) ++exponent;
  return exponent;
}

/// Real values as 16-bit integers that share one power-of-two exponent.
struct SharedExponent {
  SharedExponent(const Reals& values, int least) : exponent(exponent_for(peak_of(values), least)) {
    require_precision(exponent <= (least < 0 ? 0 : 16));
    for (const double value : values)
      numbers.push_back(static_cast<std::int16_t>(std::lround(std::ldexp(value, -exponent))));
  }

  double operator[](std::size_t i) const { return std::ldexp(numbers[i], exponent); }
  double error() const { return std::ldexp(0.5, exponent); }

  int exponent;
  std::vector<std::int16_t> numbers;
};

/// The ALU can only shift its operand left, and the multiplier its product right. That sets the
/// sign of each exponent.
SharedExponent terms_of(const Reals& values) { return {values, 0}; }
SharedExponent factors_of(const Reals& values) { return {values, -46}; }

/// The fixed-point 1.0 with the most fraction bits for which `factor` still fits 16 bits.
double unit_for(double factor) { return std::ldexp(1, -exponent_for(factor, -most_fraction_bits)); }

/// Stores operands among the constants. Two lists are interleaved.
Feature store(Schedule& schedule, const FeatureLayout& shape,
              const std::vector<const SharedExponent*>& lists) {
  const FeatureLayout dense = {shape.channels, shape.height, shape.width};
  const Index item = 2 * std::ssize(lists);
  std::string bytes(dense.extent() * item, '\0');
  const Index plane = dense.height * dense.width;
  for (Index i = 0; i < dense.elements(); ++i) {
    const Index at = dense.offset(i / plane, 0, i % plane) * item;
    for (std::size_t k = 0; k < lists.size(); ++k)
      std::memcpy(&bytes[at + 2 * k], &lists[k]->numbers[i], 2);
  }
  return {Schedule::constant_buffer,
          schedule.keep(bytes, atom * item),
          {dense.channels, dense.height, dense.width, dense.line_stride * item,
           dense.surface_stride * item},
          item};
}

/// A unit that computes `(x + term) * factor` with one term and one factor for all elements. Either
/// may be null.
SdpStage stage_of(const SharedExponent* terms, const SharedExponent* factors) {
  SdpStage stage;
  SdpUnit& unit = stage.unit;
  unit.enable = 1;
  unit.type = !terms ? Type::multiply : !factors ? Type::alu : Type::both;
  unit.precision = DlaPrecision::int16;
  if (terms) {
    unit.shift = static_cast<std::uint8_t>(terms->exponent);
    unit.alu_operand = terms->numbers[0];
  }
  if (factors) {
    unit.truncate = static_cast<std::uint8_t>(-factors->exponent);
    unit.mul_operand = factors->numbers[0];
  }
  return stage;
}

/// As above, with operands for each channel or for each element of `layout`. If both lists are
/// given, they must be equally long.
SdpStage stage_of(Schedule& schedule, const SharedExponent* terms, const SharedExponent* factors,
                  const FeatureLayout& layout = {}) {
  SdpStage stage = stage_of(terms, factors);
  std::vector<const SharedExponent*> lists = {terms, factors};
  std::erase(lists, nullptr);
  const auto varies = [](const SharedExponent* list) {
    return std::ranges::adjacent_find(list->numbers, std::not_equal_to()) != list->numbers.end();
  };
  if (std::ranges::none_of(lists, varies)) return stage;
  const Index count = std::ssize(lists[0]->numbers);
  const bool is_full = count == layout.elements() && count > layout.channels;
  stage.unit.mode = is_full ? Mode::per_element : Mode::per_channel;
  stage.operand = store(schedule, is_full ? layout : FeatureLayout{count, 1, 1}, lists);
  return stage;
}

/// A unit whose operand is an int8 tensor.
SdpStage stage_of(Type type, const Feature& operand) {
  return {{.enable = 1,
           .type = type,
           .mode = operand.plane() == 1 ? Mode::per_channel : Mode::per_element,
           .alu_converter = {},
           .mul_converter = {}},
          operand};
}

/// An output converter that computes `(x - origin) * factor + zero`.
Converter converter_of(double origin, double factor, Index zero) {
  const SharedExponent scale = factors_of({factor});
  require_precision(scale[0] != 0);
  const double offset = std::round(origin - static_cast<double>(zero) / scale[0]);
  require_precision(std::abs(offset) < 0x1p31);
  return {scale.numbers[0], static_cast<std::uint8_t>(-scale.exponent), 1,
          static_cast<std::int32_t>(offset)};
}

Alu alu_of(SdpFunction function) {
  return function == SdpFunction::max   ? Alu::max
         : function == SdpFunction::min ? Alu::min
                                        : Alu::sum;
}

}  // namespace

SdpConfig SdpConfig::channels(IndexRange range) const {
  SdpConfig slice = *this;
  for (SdpStage* stage : {&slice.x1, &slice.x2}) {
    if (stage->operand.is_stored()) stage->operand = stage->operand.channels(range);
  }
  return slice;
}

SdpConfig SdpConfig::part(IndexRange rows, IndexRange columns) const {
  SdpConfig piece = *this;
  for (SdpStage* stage : {&piece.x1, &piece.x2}) {
    if (stage->unit.mode == Mode::per_element) stage->operand = stage->operand.part(rows, columns);
  }
  return piece;
}

bool SdpConfig::take_floor(Index low) {
  const Index at_zero = shift_right(-Index{converter.offset} * converter.scale, converter.truncate);
  if (!x2.unit.enable || x2.unit.activation != SdpUnit::Activation::none || converter.scale < 0 ||
      at_zero != low)
    return false;
  x2.unit.activation = SdpUnit::Activation::relu;
  return true;
}

LinearMap dequantizer_of(const QuantParams& quant) {
  return {quant.scale(), -quant.scale() * static_cast<double>(quant.zero_point()), span / 2};
}

// All channels of a unit share its shifts, so small factors and terms lose bits next to large ones.
// X1 therefore computes an approximation, and X2 corrects what it lost.
SdpConfig rescale(Schedule& schedule, std::span<const LinearMap> maps, const QuantParams& to) {
  Reals slopes;
  for (const LinearMap& map : maps) slopes.push_back(map.factor / to.scale());
  const double one = unit_for(peak_of(slopes));
  for (double& slope : slopes) slope *= one;
  const SharedExponent factors = factors_of(slopes);

  Reals heights, shifts;
  for (std::size_t c = 0; c < maps.size(); ++c) {
    const double reach = maps[c].reach;
    const double saturated = reach * std::abs(slopes[c]) + span * one;
    heights.push_back(std::clamp(maps[c].term / to.scale() * one, -saturated, saturated));
    shifts.push_back(factors[c] == 0 ? 0 : std::clamp(heights[c] / slopes[c], -reach, reach));
  }
  const SharedExponent terms = terms_of(shifts);

  Reals gains, rests;
  double lost = 0;
  for (std::size_t c = 0; c < maps.size(); ++c) {
    if (factors[c] == 0) lost = std::max(lost, maps[c].reach * std::abs(slopes[c]));
    gains.push_back(factors[c] == 0 ? 1 : slopes[c] / factors[c]);
    rests.push_back(heights[c] / gains[c] - terms[c] * factors[c]);
  }
  const SharedExponent fine_terms = terms_of(rests);
  const SharedExponent fine_factors = factors_of(gains);
  // A gain lies between 0.5 and 1.5. Each unit rounds once.
  require_precision((lost + 1.5 * (fine_terms.error() + 0.5) + 0.5) / one +
                        2 * span * fine_factors.error() <
                    tolerance);
  return {stage_of(schedule, &terms, &factors), stage_of(schedule, &fine_terms, &fine_factors),
          converter_of(0, 1 / one, to.zero_point())};
}

// X1 converts `x` to units of the result's scale, and X2 applies the constant.
SdpConfig with_constant(Schedule& schedule, const LinearMap& x, SdpFunction function,
                        RealCube constant, const QuantParams& to) {
  const bool multiplies = function == SdpFunction::multiply || function == SdpFunction::leak;
  Reals& values = constant.values;
  double slope = (function == SdpFunction::subtract_from ? -x.factor : x.factor) / to.scale();
  if (function == SdpFunction::multiply && peak_of(values) > 0) {
    const double peak = peak_of(values);
    slope *= peak;
    for (double& value : values) value /= peak;
  }
  const double one = unit_for(std::abs(slope));
  const double reach = 2 * x.reach * std::abs(slope);
  const SharedExponent term = terms_of({x.term / x.factor});
  const SharedExponent factor = factors_of({slope * one});
  SdpConfig sdp = {stage_of(&term, &factor), {}, converter_of(0, 1 / one, to.zero_point())};
  const double error = (2 * x.reach * factor.error() + 0.5) / one;
  if (multiplies) {
    const SharedExponent factors = factors_of(values);
    require_precision(error * std::max(peak_of(values), 1.0) + reach * factors.error() + 0.5 / one <
                      tolerance);
    sdp.x2 = stage_of(schedule, nullptr, &factors, constant.layout);
    if (function == SdpFunction::leak) sdp.x2.unit.activation = SdpUnit::Activation::prelu;
    return sdp;
  }
  for (double& value : values) {
    const double steps = (function == SdpFunction::subtract ? -value : value) / to.scale();
    value = std::clamp(steps, -reach - span, reach + span) * one;
  }
  const SharedExponent terms = terms_of(values);
  require_precision(error + terms.error() / one < tolerance);
  sdp.x2 = stage_of(schedule, &terms, nullptr, constant.layout);
  sdp.x2.unit.alu = alu_of(function);
  return sdp;
}

// X1 converts `x` to units of the term's scale, X2 adds the term's integers, and the converter
// rescales the sum.
std::optional<SdpConfig> with_term(Schedule& schedule, std::span<const LinearMap> maps,
                                   SdpFunction function, const Feature& term,
                                   const QuantParams& from, const QuantParams& to) {
  const double ratio = double{from.scale()} / to.scale();
  const double matters = span + span / ratio;  // A larger `x` saturates the result
  Reals slopes, shifts;
  for (const LinearMap& map : maps) {
    slopes.push_back((function == SdpFunction::add ? map.factor : -map.factor) / from.scale());
    shifts.push_back(map.term / map.factor);
    if (!(std::abs(shifts.back()) < 0x1p30)) return {};
  }
  const double one = unit_for(std::max(peak_of(slopes), matters * 0x1p-15));
  if (one < 1) return {};
  for (double& slope : slopes) slope *= one;
  const SharedExponent factors = factors_of(slopes);
  const SharedExponent terms = terms_of(shifts);
  for (std::size_t c = 0; c < maps.size(); ++c) {
    const double slope = std::abs(slopes[c]);
    const double reach = std::min(maps[c].reach + std::abs(shifts[c]), matters * one / slope);
    const double error = std::abs((terms[c] - shifts[c]) * factors[c]) +
                         reach * std::abs(factors[c] - slopes[c]) + 1;
    if (!(error / one * ratio < (maps.size() > 1 ? fused_tolerance : tolerance))) return {};
  }
  SdpStage sum = stage_of(Type::alu, term);
  sum.unit.shift = static_cast<std::uint8_t>(std::ilogb(one));
  return SdpConfig{
      stage_of(schedule, &terms, &factors), sum,
      converter_of(static_cast<double>(from.zero_point()) * one,
                   (function == SdpFunction::subtract ? -ratio : ratio) / one, to.zero_point())};
}

SdpConfig with_factor(const QuantParams& x, const Feature& factor, const QuantParams& from,
                      const QuantParams& to) {
  // The product is exact. It gets fraction bits, so that the converter's offset can express the
  // zero point.
  const double step = double{x.scale()} * from.scale() / to.scale();
  const double one = std::min(unit_for(0x1p-8 / step), 256.0);
  require_precision(one >= 1 && step / one < tolerance);
  const SharedExponent term = terms_of({-static_cast<double>(x.zero_point())});
  const SharedExponent scale = factors_of({one});
  return {stage_of(&term, &scale), stage_of(Type::multiply, factor),
          converter_of(0, step / one, to.zero_point())};
}

SdpConfig with_bound(SdpFunction function, const Feature& bound) {
  SdpConfig sdp = {stage_of(Type::alu, bound), {}};
  sdp.x1.unit.alu = alu_of(function);
  return sdp;
}

SdpConfig clamp_between(Index low, Index high) {
  const SharedExponent floor = terms_of({static_cast<double>(low)});
  const SharedExponent ceiling = terms_of({static_cast<double>(high)});
  SdpConfig sdp = {stage_of(&floor, nullptr), stage_of(&ceiling, nullptr)};
  sdp.x1.unit.alu = Alu::max;
  sdp.x2.unit.alu = Alu::min;
  return sdp;
}

}  // namespace skerry::nvdla::compiler
