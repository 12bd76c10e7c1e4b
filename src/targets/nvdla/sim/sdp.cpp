// Simulates the SDP (single data processor): the units X1 and X2, then the output converter. The
// unused channels of the last atom are computed like the others.

#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {
namespace {

using Type = SdpUnit::Type;
using Mode = SdpUnit::Mode;
using Activation = SdpUnit::Activation;

/// The lanes of one line of one surface.
using Line = std::span<Index>;

class Unit {
 public:
  Unit(std::string_view name, const SdpUnit& unit, const Cube& cube, const FeatureLayout& work,
       const Addresses& addresses)
      : unit_(unit),
        adds_(unit.type == Type::alu || unit.type == Type::both),
        multiplies_(unit.type == Type::multiply || unit.type == Type::both),
        value_bytes_(unit.precision == DlaPrecision::int8 ? 1 : 2),
        item_bytes_(unit.type == Type::both ? 2 * value_bytes_ : value_bytes_) {
    check(name);
    if (unit.mode == Mode::per_layer) return;
    const std::string what = format("{}'s operand", name);
    if (unit.mode == Mode::per_channel) {
      operand =
          addresses.stored(what, cube, {atom, 1, divide_up(work.channels * item_bytes_, atom)});
      return;
    }
    operand = addresses.stored(what, cube,
                               {work.channels, work.height, work.width * item_bytes_,
                                cube.line_stride, cube.surface_stride});
    require(work.width > 1 || work.height > 1 || work.surfaces() == 1 ||
                cube.surface_stride == atom * item_bytes_,
            "{} is a single pixel, which the hardware reads in one run, so it must be packed",
            what);
  }

  /// Applies the unit to one line. `operands` points to those of the whole op. `spare` is scratch
  /// memory as long as `values`.
  void apply(Line values, Line spare, const std::int8_t* operands, Index surface, Index y) const {
    if (adds_) {
      fetch(spare, operands, surface, y, 0, unit_.alu_operand);
      // After a shift of 32, every operand but 0 saturates, so longer shifts change nothing.
      const Index factor = Index{1} << std::min<int>(unit_.shift, 32);
      const auto with = [&](const auto& f) {
        for (std::size_t i = 0; i < values.size(); ++i)
          values[i] = f(values[i], saturate(spare[i] * factor, 32));
      };
      if (unit_.alu == SdpUnit::Alu::sum) with([](Index a, Index b) { return a + b; });
      if (unit_.alu == SdpUnit::Alu::max) with([](Index a, Index b) { return std::max(a, b); });
      if (unit_.alu == SdpUnit::Alu::min) with([](Index a, Index b) { return std::min(a, b); });
    }
    if (multiplies_) {
      fetch(spare, operands, surface, y, item_bytes_ - value_bytes_, unit_.mul_operand);
    } else {
      std::ranges::fill(spare, 1);
    }
    const bool is_prelu = multiplies_ && unit_.activation == Activation::prelu;
    const Index least = unit_.activation == Activation::relu ? 0 : INT32_MIN;
    const int truncate = unit_.truncate;
    for (std::size_t i = 0; i < values.size(); ++i) {
      // PReLU truncates the values that it passes through to 32 bits, and does not saturate them.
      const Index x = values[i];
      values[i] = is_prelu && x >= 0
                      ? static_cast<std::int32_t>(x)
                      : std::clamp<Index>(shift_right(x * spare[i], truncate), least, INT32_MAX);
    }
  }

  CubeView operand;  ///< Counts as streamed if the unit has no operand in memory

 private:
  void check(std::string_view name) const {
    require(unit_.enable == 1 && unit_.type <= Type::both && unit_.mode <= Mode::per_element &&
                unit_.activation <= Activation::prelu && unit_.precision <= DlaPrecision::fp16 &&
                (!adds_ || unit_.alu <= SdpUnit::Alu::sum),
            "{} has an unknown setting", name);
    require(unit_.activation != Activation::lut, "{} uses a look-up table, which nv_small lacks",
            name);
    require(unit_.type != Type::none || unit_.mode == Mode::per_layer,
            "{} has no operand, so its mode must be per layer", name);
    require_within(format("{}'s truncation", name), unit_.truncate, 0, max_shift);
    if (adds_) require_within(format("{}'s shift", name), unit_.shift, 0, max_shift);
    if (unit_.mode != Mode::per_layer) {
      require(unit_.precision != DlaPrecision::fp16, "{}'s operand is fp16, which nv_small lacks",
              name);
      return;
    }
    if (adds_) require_within(format("{}'s operand", name), unit_.alu_operand, -32768, 32767);
    if (multiplies_)
      require_within(format("{}'s multiplier", name), unit_.mul_operand, -32768, 32767);
  }

  /// Loads each lane's operand, which starts at byte `part` of its item.
  void fetch(Line out, const std::int8_t* operands, Index surface, Index y, Index part,
             Index per_layer) const {
    if (unit_.mode == Mode::per_layer) return std::fill(out.begin(), out.end(), per_layer);
    const bool repeats = unit_.mode == Mode::per_channel;
    const std::int8_t* item =
        operands + part +
        (repeats ? surface * atom * item_bytes_ : operand.layout.offset(surface * atom, y, 0));
    const Index count = repeats ? atom : std::ssize(out);
    const Index step = item_bytes_;
    const bool wide = value_bytes_ == 2;
    for (Index i = 0; i < count; ++i, item += step)
      out[i] = wide ? item[1] * 256 + static_cast<std::uint8_t>(item[0]) : Index{item[0]};
    for (Index i = count; i < std::ssize(out); i += atom) std::copy_n(out.data(), atom, &out[i]);
  }

  SdpUnit unit_;
  bool adds_;
  bool multiplies_;
  Index value_bytes_;
  Index item_bytes_;  // With both operands, the ALU's comes first
};

class Sdp final : public SimulatedOp {
 public:
  Sdp(const SdpOp& op, const SdpSurface& surface, const Addresses& addresses)
      : converter_(op.out_converter) {
    require_int8(op.src_precision);
    require_int8(op.dst_precision);
    require(op.y.enable == 0, "it uses the unit Y, which nv_small lacks");
    require(op.lut_index == -1, "it uses a look-up table, which nv_small lacks");
    require(op.winograd == 0, "it asks for Winograd, which nv_small lacks");
    require_within("its batch", op.batch, 1, 1);
    require_within("its output's truncation", converter_.truncate, 0, max_shift);
    src = addresses.features("its input", surface.src);
    dst = addresses.features("its output", surface.dst);
    require(src.shape() == dst.shape(), "its input is {}, but its output {}", src.shape(),
            dst.shape());
    if (op.x1.enable != 0) units_.emplace_back("X1", op.x1, surface.x1, src.layout, addresses);
    if (op.x2.enable != 0) units_.emplace_back("X2", op.x2, surface.x2, src.layout, addresses);
    for (const Unit& unit : units_) {
      if (!unit.operand.is_streamed()) operands.push_back(unit.operand);
    }
    works_in_place = true;
  }

  void run(RunState& state) const override {
    const Index lanes = src.layout.width * atom;
    const Index surfaces = src.layout.surfaces();
    std::int8_t* cube = state.write(dst);
    const auto run_lines = [&](Index begin, Index end, int) {
      std::vector<Index> values(lanes);
      std::vector<Index> spare(lanes);
      for (Index i = begin; i < end; ++i) {
        const Index surface = i % surfaces;
        const Index y = i / surfaces;
        load(state, surface, y, values);
        for (const Unit& unit : units_) {
          const std::int8_t* bytes =
              unit.operand.is_streamed() ? nullptr : state.read(unit.operand);
          unit.apply(values, spare, bytes, surface, y);
        }
        convert(values, cube + dst.layout.offset(surface * atom, y, 0));
      }
    };
    state.pool.run_ranges(surfaces * src.layout.height, 8 * lanes, run_lines);
  }

 private:
  void load(const RunState& state, Index surface, Index y, Line values) const {
    const FeatureLayout layout = src.layout;
    if (!src.is_streamed()) {
      std::copy_n(state.read(src) + layout.offset(surface * atom, y, 0), values.size(),
                  values.data());
      return;
    }
    const Index pixel = layout.surfaces() * atom;
    const std::int32_t* sums = state.sums() + y * layout.width * pixel + surface * atom;
    for (Index x = 0; x < layout.width; ++x) std::copy_n(sums + x * pixel, atom, &values[x * atom]);
  }

  void convert(Line values, std::int8_t* out) const {
    const Converter how = converter_;
    for (const Index x : values) {
      const Index scaled = shift_right((x - how.offset) * how.scale, how.truncate);
      *out++ = static_cast<std::int8_t>(saturate(scaled, 8));
    }
  }

  std::vector<Unit> units_;
  Converter converter_;
};

}  // namespace

std::unique_ptr<SimulatedOp> make_sdp(const SdpOp& op, const SdpSurface& surface,
                                      const Addresses& addresses) {
  return std::make_unique<Sdp>(op, surface, addresses);
}

}  // namespace skerry::nvdla::sim
