// The part of an RNN, GRU or LSTM that goes step by step. All hidden units of a step must end
// before the next begins. If one block can hold them, a barrier does that, and one launch takes
// many steps. Else each step is a launch, which shares the weights among all multiprocessors.

#include <algorithm>
#include <array>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/expression/formula.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "core/ops/nn/recurrent.h"

namespace skerry::gpu {
namespace {

using In = ops::Recurrence::Input;

/// With more, one multiprocessor would take longer to read the weights than a launch takes.
constexpr Index most_looped_units = 128;

/// A driver may end a launch that runs for long.
constexpr Index most_looped_steps = 512;

std::string source_of(const ops::GateFunction& f) {
  if (f.plain == nullptr) return activation_source(f.activation, "x");
  // The name is from Skerry's own list.
  return format("gate_{}(x, {}, {})", f.name, float_literal(f.activation.alpha),
                float_literal(f.activation.beta));
}

std::string activations_of(const ops::Cell& cell) {
  const Index count = cell.functions_per_direction();
  std::string source = "inline float activation(int direction, int function, float x) {\n";
  for (Index k = 0; k < count; ++k) {
    const std::string forward = source_of(cell.functions[k]);
    const std::string backward = source_of(cell.functions[(cell.directions() - 1) * count + k]);
    if (backward != forward)
      source += format("  if (function == {} && direction == 1) return {};\n", k, backward);
    source += format("  if (function == {}) return {};\n", k, forward);
  }
  return source + "  return x;\n}";
}

bool resets_first(const ops::Cell& cell) {
  return cell.kind == ops::Cell::Kind::gru && !cell.linear_before_reset;
}

Launch looping_launch(const ops::Recurrence& op, const Binding& io, Index batch) {
  const DeviceInfo& device = io.device();
  const Index slices = std::min(device.subgroup, device.max_threads >= 4 * op.hidden ? 4 : 2);
  const Index threads = round_up(op.hidden * slices, std::max(device.subgroup, 32));
  return Launch("recurrent_loop.glsl", static_cast<int>(threads))
      .define("SLICES", slices)
      .define("HOLDS_WEIGHTS", op.cell.gates() * divide_up(op.hidden, slices) <= 64)
      .blocks(batch * op.cell.directions());
}

/// A large batch gives each thread several sequences, and a small one each unit more threads.
Launch stepping_launch(const ops::Recurrence& op, const Binding& io, Index batch) {
  constexpr int threads = 128;
  const Index slices = std::min(io.device().subgroup, batch > 8 ? 8 : 32);
  const Index rows = std::min<Index>(batch > 32 ? 8 : batch > 2 ? 4 : 1, slices);
  return Launch("recurrent_step.glsl", threads)
      .define("SLICES", slices)
      .define("ROWS", rows)
      .define("IN_FLIGHT", rows > 1 ? 2 : 4)
      .blocks(divide_up(op.hidden * slices, threads) * op.cell.directions() *
              divide_up(batch, rows));
}

/// Gives the kernel what cell.glsl needs, but for the state.
void define_cell(Launch& launch, const ops::Recurrence& op, const Binding& io) {
  const ops::Cell& cell = op.cell;
  const Index steps = io.shape(In::x)[0];
  use_lanes(launch, DType::f32, op.hidden, "float");
  read_if_given(launch, io, In::bias, "bias", "HAS_BIAS");
  read_if_given(launch, io, In::lengths, "lengths", "HAS_LENGTHS");
  read_if_given(launch, io, In::peepholes, "peepholes", "HAS_PEEPHOLES");
  if (io.has(In::lengths))
    launch.on_fault([steps](Index length) { ops::Recurrence::check_length(length, steps); });
  if (cell.clip) launch.number("CLIP", *cell.clip);
  launch.read("x", io.in(In::x))
      .read("weights", io.in(In::weights))
      .write("y", io.out())
      .define("GATES", cell.gates())
      .define("HIDDEN", op.hidden)
      .define("DIRECTIONS", cell.directions())
      .define("REVERSES", cell.direction == ops::Cell::Direction::reverse)
      .define("RESETS_FIRST", resets_first(cell))
      .define("COUPLES_GATES", cell.input_forget)
      .size("STEPS", steps)
      .size("BATCH", io.shape(In::x)[1])
      .code("#include \"gate_functions.glsl\"")
      .code(activations_of(cell));
}

Kernel bind(const ops::Recurrence& op, Binding& io) {
  const Index steps = io.shape(In::x)[0];
  const Index batch = io.shape(In::x)[1];
  if (batch == 0) return {};
  const bool loops = op.hidden <= most_looped_units;
  io.describe(loops ? "recurrence" : "recurrence by steps", io.size(In::x) * op.hidden);
  Launch common = loops ? looping_launch(op, io, batch) : stepping_launch(op, io, batch);
  define_cell(common, op, io);

  // A launch reads one copy of the state and writes the other. The last writes the outputs.
  const Index size = op.cell.directions() * batch * op.hidden;
  const auto copies_of = [&](int output) {
    return std::array{output < io.outputs() ? io.out(output) : io.temporary(DType::f32, size),
                      io.temporary(DType::f32, size)};
  };
  const std::array h = copies_of(1);
  const std::array c = copies_of(2);
  const Operand after_reset = io.temporary(DType::f32, size);
  const bool has_cell = op.cell.kind == ops::Cell::Kind::lstm;

  const Index span = loops ? most_looped_steps : 1;
  const Index count = std::max<Index>(divide_up(steps, span), 1);
  Launches launches;
  for (Index i = 0; i < count; ++i) {
    const Index next = (count - 1 - i) % 2;
    Launch launch = common;
    launch.argument("FIRST", i * span).argument("END", std::min((i + 1) * span, steps));
    if (i == 0) {
      read_if_given(launch, io, In::first_h, "h", "HAS_H");
      read_if_given(launch, io, In::first_c, "c", "HAS_C");
    } else {
      launch.define("HAS_H", 1).read("h", h[1 - next]).define("HAS_C", has_cell);
      if (has_cell) launch.read("c", c[1 - next]);
    }
    launch.write("next_h", h[next]);
    if (has_cell) launch.write("next_c", c[next]);
    if (!loops && resets_first(op.cell)) {
      launches.push_back(Launch(launch).define("ONLY_RESETS", 1).write("after_reset", after_reset));
      launch.read("after_reset", after_reset);
    }
    launches.push_back(launch.define("ONLY_RESETS", 0));
  }
  return io.kernel(std::move(launches));
}

}  // namespace

Binders recurrence_binders() { return {binder<ops::Recurrence, bind>()}; }

}  // namespace skerry::gpu
