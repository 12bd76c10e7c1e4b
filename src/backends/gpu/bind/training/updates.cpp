// Prints the updates of many states as one kernel, in which each group of formulas has a range of
// the blocks. A thread loads all that a group reads at its position, and only then stores, so the
// new values may overwrite the old. A launch takes as many groups as its arguments can name.

#include <map>
#include <set>
#include <utility>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/expression/formula.h"
#include "backends/gpu/bind/expression/offsets.h"
#include "backends/gpu/lower/training_nodes.h"
#include "core/base/mapped.h"
#include "core/base/text.h"

namespace skerry::gpu {
namespace {

/// More operands would save little, and take long to compile.
constexpr Index most_update_operands = 64;

std::set<int> inputs_of(const JointUpdate::Group& group) {
  std::set<int> inputs;
  for (const JointUpdate::Formula& formula : group) {
    for (const JointUpdate::Argument& argument : formula.arguments) {
      if (argument.input >= 0) inputs.insert(argument.input);
    }
  }
  return inputs;
}

/// Collects groups into one launch.
class UpdateLaunch {
 public:
  explicit UpdateLaunch(const Binding& io) : io_(&io) { launch_.code("#include \"math.glsl\""); }

  bool has_room_for(const JointUpdate::Group& group) const {
    std::set<int> inputs = inputs_of(group);
    for (const auto& [input, name] : names_) inputs.insert(input);
    // The arguments also hold two numbers, and in tests the address for faults.
    const Index room = std::min<Index>(io_->device().argument_bytes / 8 - 2, most_update_operands);
    return outputs_ == 0 || std::ssize(inputs) + outputs_ + std::ssize(group) <= room;
  }

  void add(const JointUpdate::Group& group, int first_output) {
    const Index count = io_->out_size(first_output);
    const int width = count % 4 == 0 ? 4 : 1;
    std::string body;
    std::string stores;
    for (int k = 0; const JointUpdate::Formula& formula : group) {
      const std::string result = format("y{}", outputs_++);
      launch_.write(result, io_->out(first_output + k));
      body += format("    {} r{} = {};\n", width == 4 ? "vec4" : "float", k,
                     call_of(formula, result, width));
      stores += format("    store{}_{}(i, r{});\n", width == 4 ? "4" : "", result, k++);
    }
    const Index first_block = blocks_;
    blocks_ += divide_up(count / width, Launch::default_threads);
    kernel_ += format(
        "  if (block_id() < {}) {{\n"
        "    int i = ((block_id() - {}) * THREADS + thread_id()) * {};\n"
        "    if (i >= {}) return;\n{}{}    return;\n  }}\n",
        blocks_, first_block, width, count, std::exchange(loads_, {}) + body, stores);
  }

  Launch finish() {
    return launch_.code(format("inline void kernel() {{\n{}}}", kernel_)).blocks(blocks_);
  }

 private:
  /// Defines the formula as a function, and gives the source that calls it for each lane.
  std::string call_of(const JointUpdate::Formula& formula, const std::string& result, int width) {
    Strings parameters;
    Strings arguments;
    for (const JointUpdate::Argument& argument : formula.arguments) {
      parameters.push_back(format("float x{}", parameters.size()));
      arguments.push_back(argument.input < 0 ? format("r{}", argument.formula)
                                             : load(argument, width));
    }
    const std::vector<ShapedOperand> floats(arguments.size(), {io_->in(formula.state), {}});
    launch_.code(format("inline float new_{}({}) {{\n{}}}", result, join(parameters),
                        formula_of(formula.expression, floats).body));
    const auto lane = [&](const char* member) {
      return format("new_{}({})", result,
                    join(mapped(arguments, [&](const std::string& x) { return x + member; })));
    };
    return width == 1
               ? lane("")
               : format("vec4({}, {}, {}, {})", lane(".x"), lane(".y"), lane(".z"), lane(".w"));
  }

  /// Adds the statement that loads `argument`, and gives its variable.
  std::string load(const JointUpdate::Argument& argument, int width) {
    const auto [position, is_new] = names_.emplace(argument.input, format("in{}", names_.size()));
    const std::string& name = position->second;
    if (is_new) launch_.read(name, io_->in(argument.input));

    std::string variable = format("v{}", variables_++);
    std::string value;
    if (io_->size(argument.input) == 1) {
      value = format("load_{}(0)", name);
    } else if (argument.perm.empty()) {
      value = format("load{}_{}(i)", width == 4 ? "4" : "", name);
    } else {
      const Shape from = io_->shape(argument.input);
      const auto permuted = [&](const Shape& list) {
        return mapped(argument.perm, [&](Index axis) { return list[axis]; });
      };
      Offsets(permuted(from), permuted(strides_of(from))).print(launch_, variable + "_at");
      for (int k = 0; k < width; ++k)
        value += format("{}load_{}({}_at(i + {}))", k > 0 ? ", " : "", name, variable, k);
    }
    loads_ += format("    {0} {1} = {0}({2});\n", width == 4 ? "vec4" : "float", variable, value);
    return variable;
  }

  const Binding* io_;
  Launch launch_{""};
  std::map<int, std::string> names_;  // Of the inputs that it reads
  int outputs_ = 0;
  int variables_ = 0;
  Index blocks_ = 0;
  std::string loads_;
  std::string kernel_;
};

Kernel bind(const JointUpdate& op, Binding& io) {
  std::map<int, int> groups_reading;
  for (const JointUpdate::Group& group : op.groups) {
    for (const int input : inputs_of(group)) ++groups_reading[input];
  }
  Launches launches;
  UpdateLaunch launch(io);
  for (int output = 0; const JointUpdate::Group& group : op.groups) {
    if (!launch.has_room_for(group))
      launches.push_back(std::exchange(launch, UpdateLaunch(io)).finish());
    launch.add(group, output);
    for (const JointUpdate::Formula& formula : group) {
      if (groups_reading[formula.state] == 1) io.allow_overwrite(formula.state, output);
      ++output;
    }
  }
  launches.push_back(launch.finish());
  io.describe("update");
  return io.kernel(std::move(launches));
}

}  // namespace

Binders update_binders() { return {binder<JointUpdate, bind>()}; }

}  // namespace skerry::gpu
