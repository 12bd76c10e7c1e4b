#include "quantize/place/placement.h"

#include <algorithm>
#include <numeric>

namespace skerry::quantization {
namespace {

Widening with_exclusions(Widening widening, const Exclusions& exclusions,
                         const Constraints& constraints) {
  const int bits = std::ranges::find_if(constraints.fallbacks, [](const Fallback& fallback) {
                     return !is_integer_width(fallback.bits);
                   })->bits;
  for (std::size_t i = 0; i < exclusions.lacks_range.size(); ++i) {
    if (exclusions.lacks_range[i]) widening.results[i] = std::max(widening.results[i], bits);
  }
  return widening;
}

class Placer {
 public:
  Placer(const Network& network, const Exclusions& exclusions, const Selection& selection,
         const QuantizerConfig& settings, const Widening& widening)
      : network_(network),
        exclusions_(exclusions),
        selection_(selection),
        settings_(settings),
        widening_(with_exclusions(widening, exclusions, settings.constraints)),
        forced_wide_(network.steps.size()) {}

  Placement place() && {
    choose_widths();
    while (widen_neighbours()) choose_widths();
    share_ranges();
    mark_symmetric();
    return std::move(p_);
  }

 private:
  void choose_widths() {
    p_ = {};
    needs_float_readers_.assign(network_.steps.size(), false);
    p_.bits.assign(network_.graph.values.size(), float_bits);
    for (int i = 0; i < std::ssize(network_.steps); ++i) {
      const auto [bits, reason] = decide(i);
      p_.step_bits.push_back(bits);
      p_.reasons.push_back(reason);
      p_.operand_bits.emplace_back();
      p_.weight_bits.push_back(weight_bits(i, bits));
      const Kind kind = network_.steps[i].kind;
      needs_float_readers_[i] = widening_.results[i] == float_bits ||
                                (kind == Kind::moves && widening_.weights[i] == float_bits) ||
                                (network_.steps[i].only_moves() && must_read_floats(i));
      if (bits != float_bits) connect(i, bits);
    }
  }

  bool has_wide_weights(int i) const {
    const Step& step = network_.steps[i];
    return step.layer && (is_among(step, selection_.wide_weights) || widening_.weights[i] == 16) &&
           runs_in(step, 16);
  }

  /// The width that the user asked for.
  int asked_bits(const Step& step) const {
    return settings_.bits == Bits::sixteen || is_among(step, selection_.wide) ? 16 : 8;
  }

  int weight_bits(int i, int step_bits) const {
    const Constraints& constraints = settings_.constraints;
    if (widening_.weights[i] == unrounded_bits) return unrounded_bits;
    // Weights are most of a model's size, so they widen with the results only if the target demands
    // it.
    const bool stay = widening_.results[i] != 0 && !constraints.width_changers;
    const bool is_narrow = (stay ? asked_bits(network_.steps[i]) : step_bits) == 8;
    return is_narrow && !has_wide_weights(i) ? constraints.weight_bits
                                             : constraints.wide_weight_bits;
  }

  bool must_read_floats(int i) const {
    return std::ranges::any_of(network_.steps[i].operands, [&](ValueId id) {
      return network_.producer[id] >= 0 && needs_float_readers_[network_.producer[id]];
    });
  }

  /// Some operators must have one width throughout. Widens each of those that meets 16 bits, and
  /// the steps that feed it. Returns whether it widened any.
  bool widen_neighbours() {
    const auto& changers = settings_.constraints.width_changers;
    bool found = false;
    for (int i = 0; changers && i < std::ssize(network_.steps); ++i) {
      const Step& step = network_.steps[i];
      if (!p_.is_quantized(i) || step.nodes.empty() ||
          std::ranges::count(*changers, network_.node(step).op.kind()) > 0) {
        continue;
      }
      if (p_.step_bits[i] == 8 && std::ranges::count(p_.operand_bits[i], 16) == 0 &&
          !has_wide_weights(i)) {
        continue;
      }
      std::vector<int> group = {i};
      for (const ValueId id : step.operands) group.push_back(network_.producer[id]);
      for (const int member : group) {
        if (member >= 0 && p_.step_bits[member] == 8 && !forced_wide_[member])
          found = forced_wide_[member] = true;
      }
    }
    return found;
  }

  bool runs_in(const Step& step, int bits) const {
    return bits == unrounded_bits || std::ranges::all_of(step.nodes, [&](int node) {
             return exists(network_.graph.nodes[node].op, bits, settings_.constraints);
           });
  }

  bool is_among(const Step& step, const std::vector<bool>& marks) const {
    if (step.kind == Kind::input) return marks[step.results[0]];
    return std::ranges::any_of(step.nodes, [&](int node) {
      const ValueId id = network_.graph.nodes[node].output();
      return id != no_value && marks[id];
    });
  }

  bool is_excluded(int i) const {
    const Step& step = network_.steps[i];
    return step.kind == Kind::floating || !exclusions_.reasons[i].empty() ||
           is_among(step, selection_.denied) || (!runs_in(step, 8) && !runs_in(step, 16));
  }

  /// Whether anything computes with the step's results in integers, perhaps after moving them.
  bool feeds_integers(const Step& step) const {
    std::vector<bool> reached(network_.steps.size());
    for (ValueIds open = step.results; !open.empty();) {
      const ValueId id = open.back();
      open.pop_back();
      for (const int i : network_.readers[id]) {
        const Step& reader = network_.steps[i];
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
    const int step = network_.producer[id];
    if (step < 0) return float_bits;
    const bool is_raised = !p_.is_quantized(step) && widening_.results[step] != 0;
    return is_raised ? widening_.results[step] : p_.step_bits[step];
  }

  std::pair<int, std::string> decide(int i) const {
    const Step& step = network_.steps[i];
    if (is_among(step, selection_.denied)) return {float_bits, "denied"};
    if (step.kind == Kind::floating) return {float_bits, "it has no integer form"};
    if (!exclusions_.reasons[i].empty()) return {float_bits, exclusions_.reasons[i]};
    if (is_excluded(i)) return {float_bits, "the target lacks it in integers"};
    if (step.kind == Kind::input && !feeds_integers(step))
      return {float_bits, "only float operators read it"};

    const char* why_widened = exclusions_.lacks_range[i]
                                  ? "the samples show too little of its range"
                              : settings_.bits == Bits::mixed ? "widened to meet the goal"
                                                              : "it would spoil the outputs";
    const bool looks_up = is_table(network_, step);
    // ONNX Runtime would round float weights by itself, if a rounded result followed.
    const int weights = widening_.weights[i];
    const int widened = std::max(widening_.results[i], looks_up || weights > 16 ? weights : 0);
    if (widened == float_bits) return {float_bits, why_widened};
    if (must_read_floats(i)) return {float_bits, "rounding its input would spoil the outputs"};

    const int asked = settings_.bits == Bits::sixteen ? 16 : 8;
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
    if (forced_wide_[i]) choice = {16, "the target cannot change width beside it"};
    if (asked == 8 && is_among(step, selection_.wide)) choice = {16, "named as wide"};
    if (widened >= choice.first) choice = {widened, why_widened};
    if (choice.second.empty() && weights != 0)
      choice.second = "its weights would spoil the outputs";
    if (runs_in(step, choice.first)) return choice;
    const int bits = choice.first == 8 ? 16 : 8;
    return {bits, format("the target has it only in {} bits", bits)};
  }

  void connect(int i, int bits) {
    const Step& step = network_.steps[i];
    for (const ValueId id : step.operands) {
      const int given = given_bits(id);
      const int read = given != float_bits && runs_in(step, given) ? given : bits;
      p_.operand_bits[i].push_back(read);
      if (network_.producer[id] >= 0 && !p_.is_quantized(network_.producer[id]))
        p_.bits[id] = p_.bits[id] == float_bits ? read : std::max(p_.bits[id], read);
    }
    for (const ValueId id : step.results) p_.bits[id] = bits;
  }

  bool is_symmetric_result(ValueId id) const {
    const int step = network_.producer[id];
    return step >= 0 && p_.is_quantized(step) &&
           has_symmetric_results(network_, network_.steps[step], settings_.constraints);
  }

  void mark_symmetric() {
    p_.symmetric.resize(p_.bits.size());
    for (const ValueId id : network_.tensors()) {
      const bool needs_sign = !exclusions_.needs_sign.empty() && exclusions_.needs_sign[id];
      if (needs_sign || is_symmetric_result(id)) p_.symmetric[p_.owner[id]] = true;
    }
    for (int i = 0; settings_.constraints.symmetric_factors && i < std::ssize(network_.steps);
         ++i) {
      const Step& step = network_.steps[i];
      if (!p_.is_quantized(i) || step.layer || step.nodes.empty() ||
          network_.node(step).op != Op::MatMul)
        continue;
      for (const ValueId id : step.operands) p_.symmetric[p_.owner[id]] = true;
    }
  }

  ValueId root(ValueId id) const {
    while (p_.owner[id] != id) id = p_.owner[id];
    return id;
  }

  /// Gives a step that only moves values the same range as its input, so that they are rounded
  /// once. An input with no other reader takes the range of the result. Otherwise the result takes
  /// the input's.
  void share_ranges() {
    p_.owner.resize(p_.bits.size());
    std::iota(p_.owner.begin(), p_.owner.end(), 0);
    for (int i = 0; i < std::ssize(network_.steps); ++i) {
      const Step& step = network_.steps[i];
      if (!p_.is_quantized(i) || !step.only_moves()) continue;
      const ValueIds& in = step.operands;
      const auto can_follow = [&](ValueId id) {
        return p_.owner[id] == id && !network_.is_constant(id) &&
               network_.sole_reader(id) != nullptr && p_.bits[id] == p_.step_bits[i] &&
               step.results.size() == 1 && !step.is(Op::Resize) && !is_symmetric_result(id);
      };
      if (!can_follow(in[0]) &&
          std::ranges::all_of(in, [&](ValueId id) { return root(id) == root(in[0]); })) {
        for (const ValueId id : step.results) p_.owner[id] = in[0];
        continue;
      }
      for (const ValueId id : in) {
        if (can_follow(id)) p_.owner[id] = step.results[0];
      }
    }
    for (ValueId& owner : p_.owner) owner = root(owner);
  }

  const Network& network_;
  const Exclusions& exclusions_;
  const Selection& selection_;
  const QuantizerConfig& settings_;
  Widening widening_;
  std::vector<bool> needs_float_readers_;  // For each step: whether its readers must stay in float
  std::vector<bool> forced_wide_;  // For each step: whether a neighbour forces it to 16 bits
  Placement p_;
};

}  // namespace

bool exists(const OpType& op, int bits, const Constraints& constraints) {
  if (!constraints.operators) return true;
  const auto found = constraints.operators->find(op);
  return found != constraints.operators->end() && std::ranges::count(found->second, bits) > 0;
}

std::vector<bool> nodes_in_float(const Graph& graph, const Selection& selection,
                                 const Constraints& constraints) {
  std::vector<bool> marks;
  marks.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    marks.push_back((node.output() != no_value && selection.denied[node.output()]) ||
                    (!constraints.operators && role_of(node.op).on_request) ||
                    (!exists(node.op, 8, constraints) && !exists(node.op, 16, constraints)));
  }
  return marks;
}

Placement place(const Network& network, const Exclusions& exclusions, const Selection& selection,
                const QuantizerConfig& settings, const Widening& widening) {
  return Placer(network, exclusions, selection, settings, widening).place();
}

bool Placement::is_narrow(int step) const {
  return (step_bits[step] == 8 || step_bits[step] == unrounded_bits) && weight_bits[step] <= 8 &&
         std::ranges::count(operand_bits[step], 8) == std::ssize(operand_bits[step]);
}

bool has_symmetric_results(const Network& network, const Step& step,
                           const Constraints& constraints) {
  return !step.nodes.empty() &&
         std::ranges::count(constraints.symmetric_results, network.node(step).op.kind()) > 0;
}

}  // namespace skerry::quantization
