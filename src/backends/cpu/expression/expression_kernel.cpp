// Runs an expression over broadcast tensors.
//
// The interpreter knows only dense arrays and scalars. So the positions are cut into tiles of whole
// rows, and an operand that is neither within a tile is first copied to a buffer in L1; a row that
// all rows share is copied only once. That keeps the vectors full even where rows are short. A
// reduction takes each tile while it is still in L1.
//
// The order of a sum must follow from the shape alone, or its bits would depend on the threads.

#include "backends/cpu/expression/expression_kernel.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "backends/cpu/plain/fill_run.h"
#include "backends/cpu/schedule/tiling.h"
#include "backends/cpu/simd/gradient_kernels.h"

namespace skerry::cpu {
namespace {

using ops::Expression;

static_assert(StridedLoop::max_operands > Expression::max_steps);

constexpr Index tile_floats = 2048;
constexpr Index tile_slack = 16;  // `densify` may write a vector past its end

/// From here on a tensor lies beyond L2, and the interpreter's bursts of loads need
/// prefetching.
constexpr Index least_prefetched_floats = Index{1} << 18;

/// The positions that are worth a task of their own in a reduction.
constexpr Index chunk_floats = 16384;

/// Row-major strides for a tensor that has only the `axes` of `shape`, and 0 along the others.
Shape strides_along(const Shape& shape, std::uint32_t axes) {
  Shape strides(shape.size());
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if ((axes >> axis & 1) == 0) continue;
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

/// About how many copies of an element the instruction costs.
Index cost_of(const VectorInstruction& instruction) {
  if (instruction.opcode == Opcode::call) return 8;
  return instruction.activation.kind < Activation::Kind::sigmoid ? 0 : 3;
}

/// What combines two partial results.
Arithmetic combiner_of(Reduction op) {
  if (op == Reduction::sum) return Arithmetic::add;
  return op == Reduction::maximum ? Arithmetic::maximum : Arithmetic::minimum;
}

}  // namespace

ExpressionKernel::ExpressionKernel(const KernelSet& kernels, const Expression& expression, int root,
                                   const Layout& layout, RowFunctions rows)
    : kernels_(&kernels),
      expression_(&expression),
      code_(assemble(expression, root, layout.in_memory, rows)) {
  const std::uint32_t axes = layout.axes[root];
  std::uint32_t reduced = 0;
  if (root == expression.last() && expression.reduction) {
    reduced = axes & expression.reduction->axes.to_ulong();
  }
  Shape shape = layout.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if ((axes >> axis & 1) == 0) shape[axis] = 1;
    if ((reduced >> axis & 1) == 0) outputs_ *= shape[axis];
  }
  std::vector<Shape> strides;
  strides.reserve(code_.operands.size() + 1);
  strides.push_back(strides_along(shape, axes & ~reduced));
  for (const int step : code_.operands) {
    strides.push_back(strides_along(shape, layout.axes[step]));
    bools_[step] = layout.bools[step];
  }
  loop_ = StridedLoop(shape, strides);
  if (reduced != 0) plan_reduction(shape, reduced);
  if (bools_.none() && loop_.columns() >= kernels.lanes) find_short_form(root, layout);

  std::vector<VectorInstruction>& instructions = code_.instructions;
  cost_ = 1 + std::ssize(instructions) / 4;
  for (const VectorInstruction& instruction : instructions) cost_ += cost_of(instruction);
  if (element_count(shape) < least_prefetched_floats) return;
  if (!reduction_) instructions.push_back({Opcode::prefetch});
  for (const int step : code_.operands) {
    if (layout.axes[step] == axes && !bools_[step])
      instructions.push_back({Opcode::prefetch, step});
  }
}

/// With one operation, there is nothing for the interpreter to fuse, and a plain loop is faster.
void ExpressionKernel::find_short_form(int root, const Layout& layout) {
  const auto& steps = expression_->steps;
  const auto is_given = [&](int step) {
    return layout.in_memory[step] || steps[step].op == Op::Constant;
  };
  const Activation activation = steps[root].activation;
  const int last = steps[root].is_activation() ? steps[root].arguments[0] : root;
  const std::vector<int>& in = steps[last].arguments;
  const std::optional<Arithmetic> op = steps[last].arithmetic;
  if (layout.in_memory[last]) {
    short_form_ = {last, last, std::nullopt, activation};
  } else if (op && std::ranges::all_of(in, is_given)) {
    short_form_ = {in[0], in[1], op, activation};
  }
}

void ExpressionKernel::plan_reduction(const Shape& shape, std::uint32_t reduced) {
  const Reduction op = expression_->reduction->op;
  const int outermost = std::countr_zero(reduced);
  outer_ = element_count(shape, 0, outermost);
  inner_ = element_count(std::span(shape).subspan(outermost));
  reduction_ = op == Reduction::mean ? Reduction::sum : op;
  if (outputs_ == 0) return;
  const Index terms = outer_ * inner_ / outputs_;
  if (op == Reduction::mean) scale_ = 1 / static_cast<float>(terms);

  const bool keeps_columns = element_count(std::span(shape).subspan(std::bit_width(reduced))) > 1;
  const bool is_disjoint = keeps_columns && loop_.columns() >= chunk_floats / 2;
  cuts_columns_ = is_disjoint || loop_.columns() == inner_;
  chunks_ = chunks_for(1 + inner_ / chunk_floats, is_disjoint ? 1 : outputs_ / outer_);
  partial_results_ = is_disjoint ? 1 : chunks_;
}

void ExpressionKernel::run(ThreadPool& pool, const Addresses& operands, float* out,
                           float* scratch) const {
  if (reduction_) return reduce(pool, operands, out, scratch);
  loop_.run(pool, [&](const Block& block) { run_block(block, operands, out); }, cost_);
}

void ExpressionKernel::run(Span elements, const Addresses& operands, float* out) const {
  const Index width = loop_.columns();
  for (auto [at, end] = elements; at < end;) {
    const Span columns = {at % width, std::min(at % width + end - at, width)};
    const Index rows = columns.size() == width ? (end - at) / width : 1;
    loop_.visit({at / width, at / width + rows}, columns,
                [&](const Block& block) { run_block(block, operands, out); });
    at += rows * columns.size();
  }
}

Rows ExpressionKernel::rows_of(int step, const Block& block, const Addresses& operands) const {
  const auto found = std::ranges::find(code_.operands, step);
  if (found == code_.operands.end()) return {&expression_->steps[step].number, 0, 0};
  const auto i = found - code_.operands.begin() + 1;
  return {static_cast<const float*>(operands[step]) + block.start[i], block.stride[i],
          block.step[i]};
}

void ExpressionKernel::run_block(const Block& block, const Addresses& operands, float* out) const {
  out += block.start[0];
  if (!short_form_) return run_tiles(block, operands, out);
  const auto& [first, second, op, activation] = *short_form_;
  const Rows a = rows_of(first, block, operands);
  const Rows b = rows_of(second, block, operands);
  if (!reduction_) {
    const OutputRows to = {out, block.stride[0]};
    if (op) return kernels_->arithmetic(*op, activation, a, b, to, block.rows, block.columns);
    return kernels_->activate(activation, a, to, block.rows, block.columns);
  }
  const bool sums_products = reduction_ == Reduction::sum && op == Arithmetic::multiply &&
                             activation.kind == Activation::Kind::none;
  if (sums_products && block.stride[0] == 0 && block.step[0] == 1 && a.step == 1 && b.step == 1)
    return kernels_->gradients->dot_columns(a, b, out, block.rows, block.columns);
  run_tiles(block, operands, out);
}

void ExpressionKernel::run_tiles(const Block& block, const Addresses& operands, float* out) const {
  using Kind = VectorSource::Kind;
  static constexpr float one = 1;
  alignas(memory_alignment) float temporaries[Expression::max_steps][block_floats];
  alignas(memory_alignment) float buffers[Expression::max_inputs * (tile_floats + tile_slack)];
  alignas(memory_alignment) float values[tile_floats];

  VectorSource sources[source_one + 1];
  for (int i = 0; const Expression::Step& step : expression_->steps) {
    sources[i] = step.op == Op::Constant ? VectorSource{&step.number, Kind::scalar}
                                         : VectorSource{temporaries[i], Kind::temporary};
    ++i;
  }
  sources[source_one] = {&one, Kind::scalar};

  // Steps that were computed beforehand can outnumber the inputs, and then share the buffers.
  const Index count = std::ssize(code_.operands);
  const Index tile =
      count <= Expression::max_inputs ? tile_floats / (reduction_ ? 1 : 2) : tile_floats / 8;
  const bool rows_join = reduction_ || block.stride[0] == block.columns;
  const Index height = rows_join && block.rows > 1 ? std::max<Index>(tile / block.columns, 1) : 1;
  const Index width = reduction_ || bools_.any() ? std::min(tile, block.columns) : block.columns;
  const VectorInstruction* code = code_.instructions.data();

  for (Index row = 0; row < block.rows; row += height) {
    for (Index column = 0; column < block.columns; column += width) {
      const Index rows = std::min(height, block.rows - row);
      const Index columns = std::min(width, block.columns - column);
      for (Index i = 0; i < count; ++i) {
        const int operand = code_.operands[i];
        const Index stride = block.stride[i + 1];
        const Index step = block.step[i + 1];
        const Index at = block.start[i + 1] + row * stride + column * step;
        const Kind kind = step == 0 && (rows == 1 || stride == 0) ? Kind::scalar : Kind::array;
        const bool is_dense = step == 1 && (rows == 1 || stride == columns);
        const bool is_copied = row > 0 && stride == 0 && width == block.columns;
        float* buffer = buffers + i * (tile + tile_slack);
        sources[operand] = {buffer, kind};
        if (bools_[operand]) {
          if (is_copied) continue;
          const bool is_one = kind == Kind::scalar;
          kernels_->bytecode->densify_bools(
              static_cast<const std::uint8_t*>(operands[operand]) + at, stride, step, buffer,
              is_one ? 1 : rows, is_one ? 1 : columns);
          continue;
        }
        const float* data = static_cast<const float*>(operands[operand]) + at;
        if (kind == Kind::scalar || is_dense) {
          sources[operand].data = data;
        } else if (!is_copied) {
          kernels_->bytecode->densify({data, stride, step}, buffer, rows, columns);
        }
      }
      float* to = out + row * block.stride[0] + column * block.step[0];
      kernels_->bytecode->run({code, code + code_.instructions.size(), sources,
                               reduction_ ? values : to, rows * columns});
      if (reduction_) accumulate(values, rows, columns, block, to);
    }
  }
}

/// Reduces a tile in place along the axes on which the output stands still, and adds the rest.
void ExpressionKernel::accumulate(float* tile, Index rows, Index columns, const Block& block,
                                  float* totals) const {
  if (block.step[0] == 0) {
    if (block.stride[0] == 0) columns *= std::exchange(rows, 1);
    kernels_->reduce_rows(*reduction_, {tile, columns}, tile, rows, columns, 1);
    columns = std::exchange(rows, 1);
  } else if (block.stride[0] == 0 && rows > 1) {
    kernels_->reduce_columns(*reduction_, {tile, columns}, tile, rows, columns, 1);
    rows = 1;
  }
  kernels_->arithmetic(combiner_of(*reduction_), {}, {totals, block.stride[0]}, {tile, columns},
                       {totals, block.stride[0]}, rows, columns);
}

void ExpressionKernel::reduce(ThreadPool& pool, const Addresses& operands, float* out,
                              float* scratch) const {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Reduction op = *reduction_;
  const float identity = op == Reduction::sum ? 0 : op == Reduction::maximum ? -infinity : infinity;
  float* const totals = partial_results_ > 1 ? scratch : out;
  pool.run_ranges(partial_results_ * outputs_, 1, [&](Index begin, Index end, int) {
    fill_run(totals + begin, end - begin, identity);
  });

  const Index columns = loop_.columns();
  const auto run_tasks = [&](Index begin, Index end, int) {
    const Index rows = inner_ / columns;
    // Runs that are not cut can go together, so that short ones still fill a tile.
    const Index together = chunks_ == 1 ? end - begin : 1;
    for (Index task = begin; task < end; task += together) {
      const Index chunk = task % chunks_;
      const Index top = task / chunks_ * rows;
      const Span part = share(cuts_columns_ ? columns : rows * together, chunks_, chunk);
      float* to = totals + chunk % partial_results_ * outputs_;
      loop_.visit(
          cuts_columns_ ? Span{top, top + rows * together} : Span{top + part.begin, top + part.end},
          cuts_columns_ ? part : Span{0, columns},
          [&](const Block& block) { run_block(block, operands, to); });
    }
  };
  if (inner_ > 0) pool.run_ranges(outer_ * chunks_, cost_ * inner_ / chunks_, run_tasks);
  if (partial_results_ == 1 && scale_ == 1) return;
  pool.run_ranges(outputs_, partial_results_, [&](Index begin, Index end, int) {
    kernels_->reduce_columns(op, {totals + begin, outputs_}, out + begin, partial_results_,
                             end - begin, scale_);
  });
}

}  // namespace skerry::cpu
