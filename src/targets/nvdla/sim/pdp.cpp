// Simulates the PDP (planar data processor), which pools. Cutting the width into strips changes no
// value, so strips are only checked.

#include "core/base/geometry/window.h"
#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {
namespace {

void check_axis(std::string_view axis, const WindowAxis& s) {
  require_within(format("its window's {}", axis), s.kernel, 1, max_pool_window);
  require_within(format("its stride in {}", axis), s.stride, 1, max_stride);
  require_within(format("its leading padding in {}", axis), s.pad_begin, 0, s.kernel - 1);
  require_within(format("its trailing padding in {}", axis), s.pad_end, 0, s.kernel - 1);
  const Index covered = (s.out - 1) * s.stride + s.kernel;
  const Index padded = s.pad_begin + s.size + s.pad_end;
  require(covered == padded,
          "its windows cover {} in {}, but must end with the padded input, at {}", covered, axis,
          padded);
}

void check_strips(const PdpOp& op, const WindowAxis& down, const WindowAxis& across,
                  bool is_streamed) {
  require_within("its number of strips", op.strips, 1, max_strips);
  require(op.strips == 1 || !is_streamed, "its input is streamed, so it cannot take strips");
  const Index most = max_strip_width(down.kernel, down.stride);
  if (op.strips == 1) {
    require(across.out <= most, "its output is {} wide, but the line buffer holds {}; use strips",
            across.out, most);
    return;
  }
  const std::array<Index, 3> counts = {1, op.strips - 2, 1};
  const std::array<Index, 3> beyond = {across.kernel - across.stride - across.pad_begin, 0,
                                       -across.pad_end};
  constexpr std::array names = {"first", "middle", "last"};
  Index outputs = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    require_within(format("its {} strip's output width", names[i]), op.strip_outputs[i], 1, most);
    const Index inputs = op.strip_outputs[i] * across.stride + beyond[i];
    require(inputs > 0, "its {} strip would read only padding", names[i]);
    require_within(format("its {} strip's input width", names[i]), op.strip_inputs[i], inputs,
                   inputs);
    require(i + 1 == counts.size() || inputs >= across.kernel - across.stride,
            "its {} strip is narrower than its overlap with the next", names[i]);
    outputs += counts[i] * op.strip_outputs[i];
  }
  require(outputs == across.out, "its strips give {} columns, but its output has {}", outputs,
          across.out);
}

class Pdp final : public SimulatedOp {
 public:
  Pdp(const PdpOp& op, const PdpSurface& surface, const Addresses& addresses)
      : mode_(op.mode),
        down_{surface.src.height, op.height_less_one + 1, op.stride_y,       1,
              op.pad_top,         op.pad_bottom,          surface.dst.height},
        across_{surface.src.width, op.width_less_one + 1, op.stride_x,      1,
                op.pad_left,       op.pad_right,          surface.dst.width} {
    require_int8(op.precision);
    require(mode_ <= PdpOp::Mode::min, "it has an unknown mode");
    src = addresses.features("its input", surface.src);
    dst = addresses.features("its output", surface.dst);
    require(!dst.is_streamed(), "its output is streamed, but the PDP writes only to memory");
    require(src.layout.channels == dst.layout.channels, "its input is {}, but its output {}",
            src.shape(), dst.shape());
    check_axis("width", across_);
    check_axis("height", down_);
    check_strips(op, down_, across_, src.is_streamed());
    if (mode_ != PdpOp::Mode::average ||
        (op.pad_left | op.pad_right | op.pad_top | op.pad_bottom) == 0) {
      return;
    }
    pad_value_ = op.pad_values[0];
    require_within("its pad value", pad_value_, -128, 127);
    for (int i = 1; i < std::ssize(op.pad_values); ++i)
      require(op.pad_values[i] == (i + 1) * pad_value_, "its pad values are not 1 to 7 times one");
  }

  void run(RunState& state) const override {
    const auto same = [](int value, Index /*taps*/) { return value; };
    switch (mode_) {
      case PdpOp::Mode::max:
        return pool(state, -128, [](int a, int b) { return std::max(a, b); }, same);
      case PdpOp::Mode::min:
        return pool(state, 127, [](int a, int b) { return std::min(a, b); }, same);
      case PdpOp::Mode::average:
        return pool(state, 0, std::plus<int>(),
                    [this](int sum, Index taps) { return average(sum, taps); });
    }
  }

 private:
  /// The hardware multiplies by the reciprocal of each side, and rounds both times.
  Index average(Index sum, Index taps) const {
    sum += (down_.kernel * across_.kernel - taps) * pad_value_;
    const Index rows = shift_right(sum * (65536 / across_.kernel), 16);
    return saturate(shift_right(rows * (65536 / down_.kernel), 16), 8);
  }

  template <class Combine, class Finish>
  void pool(RunState& state, int start, const Combine& combine, const Finish& finish) const {
    const std::int8_t* in = state.read(src);
    std::int8_t* out = state.write(dst);
    const auto run_lines = [&](Index begin, Index end, int) {
      for (Index line = begin; line < end; ++line) {
        const Index channel = line / down_.out * atom;
        const auto rows = taps_inside(down_, line % down_.out);
        std::int8_t* lane = out + dst.layout.offset(channel, line % down_.out, 0);
        for (Index x = 0; x < across_.out; ++x) {
          const auto columns = taps_inside(across_, x);
          std::array<int, atom> values;
          values.fill(start);
          for (Index row = 0; row < rows.count; ++row) {
            const std::int8_t* tap =
                in + src.layout.offset(channel, rows.position + row, columns.position);
            for (Index column = 0; column < columns.count; ++column, tap += atom) {
              for (Index i = 0; i < atom; ++i) values[i] = combine(values[i], tap[i]);
            }
          }
          for (const int value : values)
            *lane++ = static_cast<std::int8_t>(finish(value, rows.count * columns.count));
        }
      }
    };
    state.pool.run_ranges(dst.layout.surfaces() * down_.out,
                          across_.out * atom * down_.kernel * across_.kernel, run_lines);
  }

  PdpOp::Mode mode_;
  WindowAxis down_;
  WindowAxis across_;
  int pad_value_ = 0;
};

}  // namespace

std::unique_ptr<SimulatedOp> make_pdp(const PdpOp& op, const PdpSurface& surface,
                                      const Addresses& addresses) {
  return std::make_unique<Pdp>(op, surface, addresses);
}

}  // namespace skerry::nvdla::sim
