// A softmax or a normalization reads each row several times, with a reduction in between. As
// separate launches that costs a pass over memory, or at least a launch, for each step. Here the
// threads that share a row take it through all steps, and hold it in registers if it fits. See
// kernels/math/stages.glsl.
//
// A row belongs to one block. So a few very long rows, or rows that are scattered in memory, are
// quicker as separate launches, which split the sums and coalesce the loads.

#include "backends/gpu/bind/expression/stages.h"

#include <algorithm>

#include "backends/gpu/bind/expression/numbers.h"
#include "core/base/geometry/strides.h"
#include "core/base/mapped.h"
#include "core/base/text.h"

namespace skerry::gpu {
namespace {

/// The floats of the inputs that one thread may hold, and the most loads of each.
constexpr Index most_held_floats = 64;
constexpr Index most_slots = 16;

/// A block gets through this many elements in about the time that separate launches take.
constexpr Index quick_elements = Index{1} << 16;

/// Neighbouring loads of fewer elements waste part of what the memory delivers.
constexpr Index least_row_run = 8;

/// One thread takes a whole row if that is this short and its neighbours in memory are other rows.
constexpr Index most_terms_of_thread = 64;

}  // namespace

/// Prints the kernel of all stages. Value `k` is the variable `vk`: an array with an entry for each
/// slot if it varies along the row, and else a float.
class RowPrinter {
 public:
  RowPrinter(const Stages& stages, ReducedShape rows, const DeviceInfo& device)
      : values_(stages.values_),
        rows_(std::move(rows)),
        width_(!rows_.by_columns && rows_.run % 4 == 0 ? 4 : 1),
        is_known_(values_.size()) {
    Index inputs = 0;
    for (Id k = 0; k < std::ssize(values_); ++k) inputs += values_[k].is_input() && varies(k);
    const Index slots =
        std::clamp<Index>(most_held_floats / (width_ * std::max<Index>(inputs, 1)), 1, most_slots);
    const Index loads = rows_.terms / width_;
    // A row gets more lanes than it needs while the GPU has threads to spare.
    const Index spare = Index{512} * device.compute_units / rows_.outputs;
    const Index wanted =
        std::max({divide_up(loads, std::min<Index>(slots, 4)), spare, least_row_run});
    const Index most_lanes = loads > 256 * slots && device.max_threads >= 512 ? 512 : 256;
    lanes_ = rows_.by_columns && rows_.terms <= most_terms_of_thread
                 ? 1
                 : std::min(power_of_two_for(std::min(wanted, loads)), most_lanes);
    holds_row_ = loads <= lanes_ * slots;
    slots_ = std::min(divide_up(loads, lanes_), slots);
  }

  Launch print() {
    const Index threads = std::max<Index>(lanes_, 128);
    Launch launch("", static_cast<int>(threads));
    launch.define("WIDTH", width_)
        .define("LANES", lanes_)
        .define("SLOTS", slots_)
        .define("HOLDS_ROW", holds_row_)
        .size("ROWS", rows_.outputs)
        .size("TERMS", rows_.terms)
        .code("#include \"math.glsl\"\n#include \"stages.glsl\"")
        .blocks(divide_up(rows_.outputs, threads / lanes_));
    for (Id k = 0; k < std::ssize(values_); ++k) declare(launch, k);
    // All loads go first where they can, so that none has to wait for a reduction.
    for (Id k = 0; k < std::ssize(values_); ++k) {
      if (values_[k].is_input() && !varies(k)) compute(k);
      if (values_[k].is_input() && holds_row_) in_chunks({&k, 1}, "");
    }
    std::vector<Id> stored;
    std::string stores;
    for (Id k = 0; k < std::ssize(values_); ++k) {
      if (values_[k].reduction) {
        reduce(k);
      } else if (!varies(k)) {
        compute(k);
      }
      if (values_[k].is_input() || !values_[k].elements) continue;
      if (varies(k)) {
        stored.push_back(k);
        stores += format(
            "  EACH_SLOT if (ROW < ROWS && TERM < TERMS) store_v{0}(ROW, TERM, v{0}[slot]);\n", k);
      } else {
        body_ += format("  if (ROW < ROWS && LANE == 0) store_y{0}(ROW, v{0});\n", k);
      }
    }
    in_chunks(stored, stores);
    return launch.code(format("inline void kernel() {{\n{}}}", body_));
  }

 private:
  using Id = Stages::Id;

  bool varies(Id k) const {
    const Shape strides = broadcast_strides(values_[k].shape, rows_.shape);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (rows_.axes[axis] && strides[axis] != 0) return true;
    }
    return false;
  }

  /// Declares the variable, and the functions that load, compute and store it.
  void declare(Launch& launch, Id k) {
    const Stages::Value& value = values_[k];
    body_ += varies(k) ? format("  VECTOR v{}[SLOTS];\n", k) : format("  float v{};\n", k);
    FormulaPrinter printer(launch, format("v{}", k), rows_.shape,
                           {{"kept", ~rows_.axes}, {"reduced", rows_.axes}});
    if (value.is_input()) printer.read({*value.elements, value.shape});
    for (std::size_t i = 0; i < value.arguments.size(); ++i) printer.take("");
    printer.define(format("stage{}", k), value.is_input() ? returning("float(x0)") : value.formula);
    if (value.is_input()) {
      const int width = varies(k) ? width_ : 1;
      launch.code(format("inline {} load_v{}(int kept, int reduced) {{\n{}  return {};\n}}",
                         width == 4 ? "vec4" : "float", k, printer.loads(width),
                         printer.call(format("stage{}", k), width)));
    } else if (value.elements) {
      launch.write(format("y{}", k), *value.elements);
      if (!varies(k)) return;
      launch.code(format(
          "inline void store_v{0}(int kept, int reduced, VECTOR v) {{ store{1}_y{0}({2}, v); }}", k,
          width_ == 4 ? "4" : "", printer.offset_in(format("y{}", k), value.shape)));
    }
  }

  /// The formula of stage `k`, for `width` neighbours in the current slot.
  std::string call(Id k, int width) const {
    Strings calls;
    for (int i = 0; i < width; ++i) {
      const auto argument = [&](Id id) {
        return !varies(id)  ? format("v{}", id)
               : width == 1 ? format("v{}[slot]", id)
                            : format("v{}[slot].{}", id, "xyzw"[i]);
      };
      calls.push_back(format("stage{}({})", k, join(mapped(values_[k].arguments, argument))));
    }
    return width == 1 ? calls[0] : format("vec4({})", join(calls));
  }

  void compute(Id k) {
    if (is_known_[k]) return;
    is_known_[k] = true;
    for (const Id argument : values_[k].arguments) compute(argument);
    if (varies(k)) {
      body_ += format(
          "  EACH_SLOT v{}[slot] = {};\n", k,
          values_[k].is_input() ? format("load_v{}(LOADED_ROW, LOADED_TERM)", k) : call(k, width_));
    } else {
      body_ += format("  v{} = {};\n", k,
                      values_[k].is_input() ? format("load_v{}(LOADED_ROW, 0)", k) : call(k, 1));
    }
  }

  /// One pass over the row, in which `statements` have the `needed` values.
  void in_chunks(std::span<const Id> needed, std::string_view statements) {
    body_ += "  EACH_CHUNK {\n";
    for (const Id k : needed) compute(k);
    body_ += format("{}  }}\n", statements);
    for (Id k = 0; k < std::ssize(values_) && !holds_row_; ++k)
      is_known_[k] = is_known_[k] && !varies(k);
  }

  void reduce(Id k) {
    const Reduction op = *values_[k].reduction;
    const std::string identity = identity_source(op, DType::f32);
    body_ += format("  v{} = {};\n", k, identity);
    in_chunks(values_[k].arguments,
              format("  float part = {0};\n"
                     "  EACH_SLOT {{\n"
                     "    VECTOR terms = {1};\n"
                     "    part = {2}(part, TERM < TERMS ? ACROSS({2}, terms) : {0});\n"
                     "  }}\n"
                     "  v{3} = {2}(v{3}, part);\n",
                     identity, call(k, width_), float_combiner(op), k));
    std::string total = format("group_{}(v{}, LANES)",
                               op == Reduction::maximum   ? "max"
                               : op == Reduction::minimum ? "min"
                                                          : "sum",
                               k);
    if (op == Reduction::mean) total = format("div_f32({}, float(TERMS))", total);
    body_ += format("  {{ float total = {}; v{} = {}; }}\n", total, k, values_[k].finish);
    is_known_[k] = true;
  }

  const std::vector<Stages::Value>& values_;
  ReducedShape rows_;
  int width_;
  Index lanes_;
  Index slots_;
  bool holds_row_;
  std::vector<bool> is_known_;  // The variable has its value at this point of the kernel
  std::string body_;
};

Stages::Id Stages::input(ShapedOperand operand) {
  values_.push_back({std::move(operand.shape), std::move(operand.elements)});
  return static_cast<Id>(values_.size()) - 1;
}

Stages::Id Stages::map(Formula formula, std::vector<Id> arguments) {
  values_.push_back({shape_of(arguments), {}, std::move(formula), std::move(arguments)});
  return static_cast<Id>(values_.size()) - 1;
}

Stages::Id Stages::reduce(Reduction op, Formula formula, std::vector<Id> arguments,
                          std::string finish) {
  const Id id = map(std::move(formula), std::move(arguments));
  values_[id].shape = ReducedShape(values_[id].shape, axes_).kept;
  values_[id].reduction = op;
  values_[id].finish = std::move(finish);
  return id;
}

void Stages::store(Id stage, Operand elements) { values_[stage].elements = std::move(elements); }

Shape Stages::shape_of(std::span<const Id> arguments) const {
  Dims dims;
  for (const Id id : arguments) dims = broadcast(dims, to_dims(values_[id].shape));
  return to_shape(dims);
}

/// The shape that all reductions reduce, if one launch can take the stages, and should.
std::optional<ReducedShape> Stages::common_rows(const DeviceInfo& device) const {
  const auto first =
      std::ranges::find_if(values_, [](const Value& v) { return v.reduction.has_value(); });
  if (first == values_.end()) return {};
  ReducedShape rows(shape_of(first->arguments), axes_);
  const Index count = rows.outputs * rows.terms;
  for (const Value& value : values_) {
    if (value.is_input()) continue;
    const Shape shape = shape_of(value.arguments);
    if (shape != rows.shape && (value.reduction || shape != rows.kept)) return {};
  }
  const bool is_coalesced = rows.by_columns ? rows.terms <= most_terms_of_thread
                                            : rows.run >= std::min(least_row_run, rows.terms);
  const Index most_terms = quick_elements * (rows.outputs >= device.compute_units ? 4 : 1);
  if (count == 0 || rows.terms > most_terms || (!is_coalesced && count > quick_elements)) return {};
  return rows;
}

Launches Stages::separate_launches(Binding& io) const {
  Launches launches;
  std::vector<ShapedOperand> operands;
  for (const Value& value : values_) {
    const Operand result =
        value.elements ? *value.elements : io.temporary(DType::f32, element_count(value.shape));
    const auto inputs = mapped(value.arguments, [&](Id id) { return operands[id]; });
    if (value.reduction) {
      const Reducing reducing = {*value.reduction, value.formula, inputs, DType::f32, value.finish};
      for (Launch& launch :
           reduction_launches(io, reducing, {shape_of(value.arguments), axes_}, result))
        launches.push_back(std::move(launch));
    } else if (!value.is_input()) {
      launches.push_back(formula_launch(inputs, value.shape, Assignment{value.formula, result}));
    }
    operands.push_back({result, value.shape});
  }
  return launches;
}

Launches Stages::launches(Binding& io) const {
  std::optional<ReducedShape> rows = common_rows(io.device());
  if (!rows) return separate_launches(io);
  return {RowPrinter(*this, std::move(*rows), io.device()).print()};
}

}  // namespace skerry::gpu
