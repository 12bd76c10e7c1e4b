// Einstein sums, as transposes and matrix products. Only ranks need to be known at load time.

#include <algorithm>

#include "core/base/text.h"
#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

/// A character for each axis: its letter, or within an ellipsis its distance from the ellipsis's
/// end.
using Labels = std::string;

struct Term {
  Var x;
  Labels labels;
};

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool holds(const Labels& labels, char c) { return labels.find(c) != Labels::npos; }

/// Those of `labels` that are, or are not, among `others`.
Labels among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char c) { return holds(others, c) != wanted; });
  return labels;
}

Labels without(const Labels& labels, const Labels& others) { return among(labels, others, false); }

/// The labels of one term, with its ellipsis spelled out as `hidden` axes.
Labels parse_term(Labels text, Index hidden) {
  const std::size_t dots = text.find("...");
  if (dots != Labels::npos) text.erase(dots, 3);
  require(std::ranges::all_of(text, is_letter),
          "each term of the equation should be letters, with at most one ellipsis");
  for (char i = 1; dots != Labels::npos && i <= hidden; ++i) text.insert(dots, 1, i);
  return text;
}

Var arranged(const Term& term, const Labels& order) {
  if (order == term.labels) return term.x;
  Ints perm;
  for (const char c : order) perm.push_back(static_cast<Index>(term.labels.find(c)));
  return transpose(term.x, perm);
}

/// The product of the sizes of some axes, as a list of one.
Var extent(Var x, Index start, Index end) {
  if (start == end) return x.builder->ints({1});
  const Var last = shape_of(x, end - 1, end);
  return start + 1 == end ? last : extent(x, start, end - 1) * last;
}

/// `x` with the axes from `start` to `middle` as one, and those after as another.
Var as_matrices(Var x, Index start, Index middle) {
  if (middle == start + 1 && x.rank() == middle + 1) return x;
  return reshape_to(x,
                    {shape_of(x, 0, start), extent(x, start, middle), extent(x, middle, x.rank())});
}

/// Leaves one axis for each label.
Term diagonals(Term term) {
  for (const char c : Labels(term.labels)) {
    const auto first = static_cast<Index>(term.labels.find(c));
    const auto last = static_cast<Index>(term.labels.rfind(c));
    if (first == last) continue;
    require(!term.x.dims()[first].conflicts(term.x.dims()[last]),
            "the axes labelled '{}' differ in size", c);
    Ints perm = axes_between(0, term.x.rank());
    std::erase_if(perm, [&](Index axis) { return axis == first || axis == last; });
    perm.insert(perm.end(), {first, last});
    Var x = transpose(term.x, perm);
    if (term.x.dims()[first] != term.x.dims()[last]) {
      // Concatenating an empty slice of the transposed matrices checks that they are square.
      std::swap(perm.back(), perm.end()[-2]);
      x = concat({x, transpose(slice(term.x, last, 0, 0), perm)}, -2);
    }
    const Var n = shape_of(x, -1);
    const Var flat = reshape_to(x, {shape_of(x, 0, -2), n * n});
    Builder& b = *x.builder;
    term.x = call(Op::Slice, {flat, b.ints({0}), n * n, b.ints({-1}), n + 1});
    term.labels.erase(last, 1).erase(first, 1).push_back(c);
  }
  return term;
}

/// Sums over the axes whose labels are not `needed`.
Term summed(const Term& term, const Labels& needed) {
  Ints axes;
  for (const char c : without(term.labels, needed)) {
    axes.push_back(static_cast<Index>(term.labels.find(c)));
  }
  if (axes.empty()) return term;
  return {reduce(Op::ReduceSum, term.x, axes, false), among(term.labels, needed)};
}

/// `x`, with `count` axes from `start` broadcast to `sizes`. Weights are left as they are.
Var stretched(Var x, Index start, Index count, Var sizes) {
  const auto axes = std::span(x.dims()).subspan(start, count);
  if (std::ranges::all_of(axes, [](Dim size) { return size.conflicts(1); })) return x;
  const Var ones = x.builder->ints(Ints(x.rank() - start - count, 1));
  return call(Op::Expand, {x, concat({sizes, ones}, 0)});
}

/// The product, summed over the labels that both have and that are not `needed`.
Term contracted(const Term& left, const Term& right, const Labels& needed) {
  const Labels batch = among(among(left.labels, right.labels), needed);
  const Labels inner = without(among(left.labels, right.labels), needed);
  const Labels rows = without(left.labels, right.labels);
  const Labels columns = without(right.labels, left.labels);
  const Var a = arranged(left, batch + rows + inner);
  const Var b = arranged(right, batch + inner + columns);
  const Index first = std::ssize(batch);
  const Index depth = std::ssize(inner);
  const Index a_inner = first + std::ssize(rows);
  const Index b_columns = first + depth;

  bool alike = true;
  for (Index i = 0; i < depth; ++i) {
    const Dim m = a.dims()[a_inner + i];
    const Dim n = b.dims()[first + i];
    require(!m.conflicts(n) || m == 1 || n == 1, "axes of sizes {} and {} have the same label", m,
            n);
    alike = alike && m == n;
  }
  const Var p = as_matrices(alike ? a : stretched(a, a_inner, depth, shape_of(b, first, b_columns)),
                            first, a_inner);
  const Var q =
      as_matrices(alike ? b : stretched(b, first, depth, shape_of(a, a_inner)), first, b_columns);
  Var y = depth == 0 ? p * q : call(Op::MatMul, {p, q});
  if (rows.size() != 1 || columns.size() != 1) {
    y = reshape_to(y, {shape_of(y, 0, first), shape_of(a, first, a_inner), shape_of(b, b_columns)});
  }
  return {y, batch + rows + columns};
}

struct Einsum final : Operator {
  Strings inputs;
  std::optional<std::string> output;

  explicit Einsum(const Attributes& a) : inputs(1) {
    std::string equation = a.text("equation");
    std::erase(equation, ' ');
    const std::size_t arrow = equation.find("->");
    if (arrow != std::string::npos) output = equation.substr(arrow + 2);
    for (const char c : equation.substr(0, arrow)) {
      if (c == ',') {
        inputs.emplace_back();
      } else {
        inputs.back() += c;
      }
    }
  }

  /// `all` is the labels of every input, one after the other.
  Labels result_labels(const Labels& all) const {
    char hidden = 0;
    while (holds(all, static_cast<char>(hidden + 1))) ++hidden;
    Labels result = parse_term(output.value_or("..."), hidden);
    for (char c = 'A'; !output && c <= 'z'; ++c) {
      if (std::ranges::count(all, c) == 1) result += c;
    }
    for (const char c : result) {
      require(holds(all, c) && result.find(c) == result.rfind(c),
              "the output's label '{}' should occur once there, and in some input", c);
    }
    return result;
  }

  Vars expand(Expansion& io) const override {
    require(std::ssize(inputs) == io.inputs(), "the equation has {} terms for {} inputs",
            inputs.size(), io.inputs());
    require_number(io.common_dtype(0, io.inputs()));
    std::vector<Term> terms;
    Labels all;
    for (int i = 0; i < io.inputs(); ++i) {
      const Labels labels =
          parse_term(inputs[i], io.rank(i) - std::ssize(parse_term(inputs[i], 0)));
      require(std::ssize(labels) == io.rank(i), "the term '{}' does not fit {} axes",
              printable(inputs[i]), io.rank(i));
      all += labels;
      terms.push_back(diagonals({io[i], labels}));
    }
    const Labels result = result_labels(all);
    const auto needed = [&] {
      Labels labels = result;
      for (const Term& term : terms) labels += without(term.labels, labels);
      return labels;
    };

    Term total = terms.front();
    terms.erase(terms.begin());
    total = summed(total, needed());
    while (!terms.empty()) {
      // The term that shares most labels comes next, which avoids large outer products.
      const auto next = std::ranges::max_element(
          terms, {}, [&](const Term& term) { return among(term.labels, total.labels).size(); });
      const Term term = std::move(*next);
      terms.erase(next);
      total = contracted(total, summed(term, needed() + total.labels), needed());
    }
    return {arranged(total, result)};
  }
};

}  // namespace

Table einsum_table() { return {define<Einsum>("Einsum", {1, 64})}; }

}  // namespace skerry::ops
