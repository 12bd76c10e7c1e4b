#include "quantize/place/placement.h"

#include <algorithm>
#include <numeric>

#include "core/base/mapped.h"

namespace skerry::quantization {
namespace {

struct Placer {
  Placement place() && {
    const int unbounded =
        std::ranges::find_if_not(settings.constraints.fallbacks, is_integer_width, &Fallback::bits)
            ->bits;
    for (std::size_t i = 0; i < exclusions.lacks_range.size(); ++i) {
      if (exclusions.lacks_range[i]) widening.results[i] = std::max(widening.results[i], unbounded);
    }
    choose_widths();
    while (widen_neighbours()) choose_widths();
    share_ranges();
    mark_symmetric();
    return std::move(p);
  }

  void choose_widths() {
    p = {};
    needs_float_readers.assign(network.steps.size(), false);
    p.bits.assign(network.graph.values.size(), float_bits);
    for (int i = 0; i < std::ssize(network.steps); ++i) {
      const auto [bits, reason] = decide(i);
      p.step_bits.push_back(bits);
      p.reasons.push_back(reason);
      p.operand_bits.emplace_back();
      p.weight_bits.push_back(weight_bits(i, bits));
      const Kind kind = network.steps[i].kind;
      needs_float_readers[i] = widening.results[i] == float_bits ||
                               (kind == Kind::moves && widening.weights[i] == float_bits) ||
                               (network.steps[i].only_moves() && must_read_floats(i));
      if (bits != float_bits) connect(i, bits);
    }
  }

  bool has_wide_weights(int i) const {
    const Step& step = network.steps[i];
    return step.layer && (is_among(step, selection.wide_weights) || widening.weights[i] == 16) &&
           runs_in(step, 16);
  }

  /// The width that the user asked for.
  int asked_bits(const Step& step) const {
    return settings.bits == Bits::sixteen || is_among(step, selection.wide) ? 16 : 8;
  }

  int weight_bits(int i, int step_bits) const {
    const Constraints& constraints = settings.constraints;
    if (widening.weights[i] == unrounded_bits) return unrounded_bits;
    // Weights are most of a model's size, so they widen with the results only if the target demands
    // it.
    const bool stay = widening.results[i] != 0 && !constraints.width_changers;
    const bool is_narrow = (stay ? asked_bits(network.steps[i]) : step_bits) == 8;
    return is_narrow && !has_wide_weights(i) ? constraints.weight_bits
                                             : constraints.wide_weight_bits;
  }

  bool must_read_floats(int i) const {
    return std::ranges::any_of(network.steps[i].operands, [&](ValueId id) {
      return network.producer[id] >= 0 && needs_float_readers[network.producer[id]];
    });
  }

  /// Some operators must have one width throughout. Widens each of those that meets 16 bits, and
  /// the steps that feed it. Returns whether it widened any.
  bool widen_neighbours() {
    const auto& changers = settings.constraints.width_changers;
    bool found = false;
    for (int i = 0; changers && i < std::ssize(network.steps); ++i) {
      const Step& step = network.steps[i];
      if (!p.is_quantized(i) || step.nodes.empty() ||
          std::ranges::count(*changers, step.first_op.kind()) > 0) {
        continue;
      }
      if (p.step_bits[i] == 8 && std::ranges::count(p.operand_bits[i], 16) == 0 &&
          !has_wide_weights(i)) {
        continue;
      }
      std::vector<int> group = {i};
      for (const ValueId id : step.operands) group.push_back(network.producer[id]);
      for (const int member : group) {
        if (member >= 0 && p.step_bits[member] == 8 && !forced_wide[member])
          found = forced_wide[member] = true;
      }
    }
    return found;
  }

  bool runs_in(const Step& step, int bits) const {
    return bits == unrounded_bits || std::ranges::all_of(step.nodes, [&](int node) {
             return exists(network.graph.nodes[node].op, bits, settings.constraints);
           });
  }

  bool is_among(const Step& step, const std::vector<bool>& marks) const {
    if (step.kind == Kind::input) return marks[step.results[0]];
    return std::ranges::any_of(step.nodes, [&](int node) {
      const ValueId id = network.graph.nodes[node].output();
      return id != no_value && marks[id];
    });
  }

  bool is_excluded(int i) const {
    const Step& step = network.steps[i];
    return step.kind == Kind::floating || !exclusions.reasons[i].empty() ||
           is_among(step, selection.denied) || (!runs_in(step, 8) && !runs_in(step, 16));
  }

  /// Whether anything computes with the step's results in integers, perhaps after moving them.
  bool feeds_integers(const Step& step) const {
    std::vector<bool> reached(network.steps.size());
    for (ValueIds open = step.results; !open.empty();) {
      const ValueId id = open.back();
      open.pop_back();
      for (const int i : network.readers[id]) {
        const Step& reader = network.steps[i];
        if (reached[i] || is_excluded(i) || std::ranges::count(reader.operands, id) == 0) continue;
        if (!reader.only_moves()) return true;
        reached[i] = true;
        open.insert(open.end(), reader.results.begin(), reader.results.end());
      }
    }
    return false;
  }

  /// The width in which its producer gives a value.
  int given_bits(ValueId id) const {
    const int step = network.producer[id];
    if (step < 0) return float_bits;
    const bool is_raised = !p.is_quantized(step) && widening.results[step] != 0;
    return is_raised ? widening.results[step] : p.step_bits[step];
  }

  std::pair<int, std::string> decide(int i) const {
    const Step& step = network.steps[i];
    if (is_among(step, selection.denied)) return {float_bits, "denied"};
    if (step.kind == Kind::floating) return {float_bits, "it has no integer form"};
    if (!exclusions.reasons[i].empty()) return {float_bits, exclusions.reasons[i]};
    if (is_excluded(i)) return {float_bits, "the target lacks it in integers"};
    if (step.kind == Kind::input && !feeds_integers(step))
      return {float_bits, "only float operators read it"};

    const char* why_widened = exclusions.lacks_range[i] ? "the samples show too little of its range"
                              : settings.bits == Bits::mixed ? "widened to meet the goal"
                                                             : "it would spoil the outputs";
    const bool looks_up = is_table(network, step);
    // ONNX Runtime would round float weights by itself, if a rounded result followed.
    const int weights = widening.weights[i];
    const int widened = std::max(widening.results[i], looks_up || weights > 16 ? weights : 0);
    if (widened == float_bits) return {float_bits, why_widened};
    if (must_read_floats(i)) return {float_bits, "rounding its input would spoil the outputs"};

    const int asked = settings.bits == Bits::sixteen ? 16 : 8;
    std::pair<int, std::string> choice = {asked, ""};
    if (step.only_moves()) {
      int widest = 0;
      for (const ValueId id : step.operands) {
        if (given_bits(id) != float_bits) widest = std::max(widest, given_bits(id));
      }
      // Rounding what only passes through, such as recurrent state, would gain nothing.
      if (widest == 0 && !looks_up && !feeds_integers(step)) return {float_bits, only_moves_floats};
      if (widest > asked) choice = {widest, "its input is wide"};
    }
    if (forced_wide[i]) choice = {16, "the target cannot change width beside it"};
    if (asked == 8 && is_among(step, selection.wide)) choice = {16, "named as wide"};
    if (widened >= choice.first) choice = {widened, why_widened};
    if (choice.second.empty() && weights != 0)
      choice.second = "its weights would spoil the outputs";
    if (runs_in(step, choice.first)) return choice;
    const int bits = choice.first == 8 ? 16 : 8;
    return {bits, format("the target has it only in {} bits", bits)};
  }

  void connect(int i, int bits) {
    const Step& step = network.steps[i];
    for (const ValueId id : step.operands) {
      const int given = given_bits(id);
      const int read = given != float_bits && runs_in(step, given) ? given : bits;
      p.operand_bits[i].push_back(read);
      if (network.producer[id] >= 0 && !p.is_quantized(network.producer[id]))
        p.bits[id] = p.bits[id] == float_bits ? read : std::max(p.bits[id], read);
    }
    for (const ValueId id : step.results) p.bits[id] = bits;
  }

  bool is_symmetric_result(ValueId id) const {
    const int step = network.producer[id];
    return step >= 0 && p.is_quantized(step) &&
           settings.constraints.has_symmetric_results(network.steps[step].first_op.kind());
  }

  void mark_symmetric() {
    p.symmetric.resize(p.bits.size());
    for (const ValueId id : network.tensors()) {
      const bool needs_sign = !exclusions.needs_sign.empty() && exclusions.needs_sign[id];
      if (needs_sign || is_symmetric_result(id)) p.symmetric[p.owner[id]] = true;
    }
    for (int i = 0; settings.constraints.symmetric_factors && i < std::ssize(network.steps); ++i) {
      const Step& step = network.steps[i];
      if (!p.is_quantized(i) || step.layer || step.first_op != Op::MatMul) continue;
      for (const ValueId id : step.operands) p.symmetric[p.owner[id]] = true;
    }
  }

  ValueId root(ValueId id) const {
    while (p.owner[id] != id) id = p.owner[id];
    return id;
  }

  /// Gives a step that only moves values the same range as its input, so that they are rounded
  /// once. An input with no other reader takes the range of the result. Otherwise the result takes
  /// the input's.
  void share_ranges() {
    p.owner.resize(p.bits.size());
    std::iota(p.owner.begin(), p.owner.end(), 0);
    for (int i = 0; i < std::ssize(network.steps); ++i) {
      const Step& step = network.steps[i];
      if (!p.is_quantized(i) || !step.only_moves()) continue;
      const ValueIds& in = step.operands;
      const auto can_follow = [&](ValueId id) {
        return p.owner[id] == id && !network.is_constant(id) &&
               network.sole_reader(id) != nullptr && p.bits[id] == p.step_bits[i] &&
               step.results.size() == 1 && !step.is(Op::Resize) && !is_symmetric_result(id);
      };
      if (!can_follow(in[0]) &&
          std::ranges::all_of(in, [&](ValueId id) { return root(id) == root(in[0]); })) {
        for (const ValueId id : step.results) p.owner[id] = in[0];
        continue;
      }
      for (const ValueId id : in) {
        if (can_follow(id)) p.owner[id] = step.results[0];
      }
    }
    for (ValueId& owner : p.owner) owner = root(owner);
  }

  const Network& network;
  const Exclusions& exclusions;
  const Selection& selection;
  const QuantizerConfig& settings;
  Widening widening;

  // For each step: whether its readers must stay in float, and whether a neighbour forces it to 16
  // bits.
  std::vector<bool> needs_float_readers;
  std::vector<bool> forced_wide = std::vector<bool>(network.steps.size());
  Placement p;
};

}  // namespace

bool exists(const OpType& op, int bits, const Constraints& constraints) {
  if (!constraints.operators) return true;
  const auto found = constraints.operators->find(op);
  return found != constraints.operators->end() && std::ranges::count(found->second, bits) > 0;
}

std::vector<bool> nodes_in_float(const Graph& graph, const Selection& selection,
                                 const Constraints& constraints) {
  return mapped(graph.nodes, [&](const Node& node) {
    return (node.output() != no_value && selection.denied[node.output()]) ||
           (!constraints.operators && role_of(node.op).on_request) ||
           (!exists(node.op, 8, constraints) && !exists(node.op, 16, constraints));
  });
}

Placement place(const Network& network, const Exclusions& exclusions, const Selection& selection,
                const QuantizerConfig& settings, const Widening& widening) {
  return Placer{network, exclusions, selection, settings, widening}.place();
}

bool Placement::is_narrow(int step) const {
  return (step_bits[step] == 8 || step_bits[step] == unrounded_bits) && weight_bits[step] <= 8 &&
         std::ranges::count(operand_bits[step], 8) == std::ssize(operand_bits[step]);
}

}  // namespace skerry::quantization
