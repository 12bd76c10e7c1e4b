// The losses of classifiers, and the masks of Dropout.

#include <bit>

#include "backends/gpu/bind/binders.h"
#include "core/ops/lowered/training.h"
#include "core/ops/math/reductions.h"

namespace skerry::gpu {
namespace {

constexpr int loss_threads = Launch::default_threads;

void watch_labels(Launch& launch, Index classes) {
  launch.on_fault([classes](Index label) { ops::require_label(label, classes); });
}

/// The kernel of a `launch` on that many blocks, which calls `add_up` of loss_sums.glsl. `finish`
/// gives the last launch its `give(float first, float second)`.
Kernel with_sums(Binding& io, Launch launch, Index blocks, FunctionRef<void(Launch&)> finish) {
  Launches launches;
  if (blocks > 1) {
    const Operand parts = io.temporary(DType::f32, 2 * blocks);
    launches.push_back(launch.write("parts", parts).define("IS_LAST", 0).blocks(blocks));
    launch = Launch("sum_loss_parts.glsl");
    launch.read("parts", parts).size("PARTS", blocks);
  }
  finish(launch);
  launches.push_back(launch.define("IS_LAST", 1).blocks(1));
  return io.kernel(std::move(launches));
}

Kernel bind(const ops::NegativeLogLikelihoodLoss& op, Binding& io) {
  using enum ops::NegativeLogLikelihoodLoss::Reduction;
  const Shape logs = io.shape(0);
  const auto ignored = static_cast<std::uint64_t>(op.ignored.value_or(0));
  Launch launch("likelihood_loss.glsl");
  launch.read("logs", io.in(0))
      .read("labels", io.in(1))
      .size("LABELS", io.size(1))
      .size("CLASSES", logs[1])
      .size("PIXELS", std::max<Index>(element_count(logs, 2, io.rank(0)), 1))
      .define("REDUCES", op.reduction != none)
      .define("WEIGHT(label)", io.has(2) ? "load_weights(label)" : "1.0f")
      .define("IS_IGNORED(label)",
              op.ignored ? format("(uint64_t(label) == (uint64_t({}u) << 32 | uint64_t({}u)))",
                                  ignored >> 32, ignored & 0xffffffff)
                         : "false");
  if (io.has(2)) launch.read("weights", io.in(2));
  watch_labels(launch, logs[1]);
  io.describe("loss");
  const Index blocks = divide_up(io.size(1), loss_threads);
  if (op.reduction == none) return io.kernel(launch.write("loss", io.out()).blocks(blocks));
  return with_sums(io, std::move(launch), blocks, [&](Launch& last) {
    last.write("loss", io.out())
        .code(format("inline void give(float losses, float weights) {{ store_loss(0, {}); }}",
                     op.reduction == mean ? "losses / weights" : "losses"));
  });
}

Kernel bind(const ops::CrossEntropy& /*op*/, Binding& io) {
  using Op = ops::CrossEntropy;
  const Index rows = io.shape(Op::logits)[0];
  const Index classes = io.shape(Op::logits)[1];
  // A thread takes about four logits. If up to 16 let one block take all rows, that saves a launch.
  const auto power_below = [](Index n) {
    return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::max<Index>(n, 1))));
  };
  Index team = std::min<Index>(power_below(classes / 2), loss_threads);
  if (const Index fitting = power_below(loss_threads / rows);
      rows <= loss_threads && classes <= 16 * fitting) {
    team = std::min(team, fitting);
  }

  Launch launch("cross_entropy.glsl");
  launch.read("logits", io.in(Op::logits))
      .read("labels", io.in(Op::labels))
      .write("gradient", io.out(Op::loss_gradient))
      .size("ROWS", rows)
      .size("CLASSES", classes)
      .define("TEAM", team);
  watch_labels(launch, classes);
  io.describe("cross entropy");
  return with_sums(io, std::move(launch), divide_up(rows * team, loss_threads), [&](Launch& last) {
    last.write("loss", io.out(Op::loss))
        .write("right_answers", io.out(Op::right_answers))
        .size("SAMPLES", rows)
        .code(
            "inline void give(float losses, float count) {\n"
            "  store_loss(0, losses / float(SAMPLES));\n"
            "  store_right_answers(0, count);\n"
            "}");
  });
}

Kernel bind(const ops::DropoutMask& op, Binding& io) {
  // As arguments, the stream's bits let all masks of one size share a kernel.
  const auto bits = [&](int first, int count) {
    return static_cast<Index>(op.stream >> first & ((std::uint64_t{1} << count) - 1));
  };
  Launch launch("dropout_mask.glsl");
  launch.read("seed", io.in(ops::DropoutMask::seed))
      .write("y", io.out())
      .define("THRESHOLD", format("{}u", op.threshold()))
      .number("KEPT", op.kept())
      .define("STREAM_HIGH", format("{}u", bits(32, 32)))
      .argument("STREAM_MIDDLE", bits(16, 16))
      .argument("STREAM_LOW", bits(0, 16))
      .size("COUNT", io.out_size())
      .items(divide_up(io.out_size(), 4));
  io.describe("dropout");
  return io.kernel(std::move(launch));
}

}  // namespace

Binders loss_binders() {
  return {binder<ops::NegativeLogLikelihoodLoss, bind>(), binder<ops::CrossEntropy, bind>(),
          binder<ops::DropoutMask, bind, takes_any>()};
}

}  // namespace skerry::gpu
