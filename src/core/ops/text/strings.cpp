// Operators that join, split and clean up strings.

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/ops/eager.h"
#include "core/ops/table.h"
#include "core/platform/characters.h"

namespace skerry::ops {
namespace {

/// The element of a tensor of that `shape` which broadcasts to `index`.
Index broadcast_offset(const Shape& shape, const Shape& index) {
  Index offset = 0;
  auto position = index.end() - std::ssize(shape);
  for (const Index size : shape) offset = offset * size + *position++ % size;
  return offset;
}

struct StringConcat final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, DType::string);
    io.set(0, DType::string, broadcast(io.dims(0), io.dims(1)));
  }

  Tensors evaluate(const Evaluation& io) const override {
    const auto a = io[0].values<std::string_view>();
    const auto b = io[1].values<std::string_view>();
    const Shape shape = to_shape(broadcast(to_dims(io[0].shape()), to_dims(io[1].shape())));
    StringCollector texts(shape);
    Shape index(shape.size());
    for (Index left = element_count(shape); left > 0; --left, skerry::advance(index, shape)) {
      texts.push(format("{}{}", a[broadcast_offset(io[0].shape(), index)],
                        b[broadcast_offset(io[1].shape(), index)]));
    }
    return {texts.finish()};
  }
};

struct StringSplit final : Operator {
  std::string delimiter;  // If empty, any run of white space
  Index most_splits;      // If negative, any number

  explicit StringSplit(const Attributes& a)
      : delimiter(a.text("delimiter", "")), most_splits(a.integer("maxsplit", -1)) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, DType::string);
    io.set(1, Type{DType::i64, io.type(0).dims});
    Dims dims = io.dims(0);
    dims.emplace_back();
    io.set(0, DType::string, std::move(dims));
  }

  std::vector<std::string_view> split(std::string_view text) const {
    constexpr std::string_view spaces = " \t\n\v\f\r";
    std::vector<std::string_view> parts;
    if (delimiter.empty()) text = text.substr(0, text.find_last_not_of(spaces) + 1);
    while (!delimiter.empty() || !text.empty()) {
      if (delimiter.empty()) text.remove_prefix(text.find_first_not_of(spaces));
      std::size_t end = delimiter.empty() ? text.find_first_of(spaces) : text.find(delimiter);
      if (std::ssize(parts) == most_splits) end = std::string_view::npos;
      parts.push_back(text.substr(0, end));
      if (end == std::string_view::npos) break;
      text.remove_prefix(end + delimiter.size());
    }
    return parts;
  }

  Tensors evaluate(const Evaluation& io) const override {
    const auto x = io[0].values<std::string_view>();
    Ints counts;
    for (const std::string_view text : x) counts.push_back(std::ssize(split(text)));
    Shape shape = io[0].shape();
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    StringCollector texts(shape);
    for (const std::string_view text : x) {
      std::vector<std::string_view> parts = split(text);
      parts.resize(shape.back());
      for (const std::string_view part : parts) texts.push(std::string(part));
    }
    return {texts.finish(), Tensor::of(io[0].shape(), counts)};
  }
};

struct StringNormalizer final : Operator {
  enum class Case { none, lower, upper };

  Case change;
  Case compared;  // In which stop words are looked up
  bool turkic;    // The only languages whose letters pair up differently
  std::set<std::string> stop_words;

  explicit StringNormalizer(const Attributes& a)
      : change(Case(a.choice("case_change_action", {"NONE", "LOWER", "UPPER"}))),
        compared(a.flag("is_case_sensitive") ? Case::none : Case::lower),
        turkic(is_turkic(lowercase(a.text("locale", "")))) {
    for (const std::string& word : a.texts("stopwords")) stop_words.insert(in_case(word, compared));
  }

  static bool is_turkic(std::string_view locale) {
    const std::string_view language = locale.substr(0, locale.find_first_of("_-."));
    return language == "tr" || language == "az";
  }

  char32_t in_case(char32_t code, Case to) const {
    if (to == Case::lower) return turkic && code == U'I' ? U'ı' : change_case(code, false);
    return turkic && code == U'i' ? U'İ' : change_case(code, true);
  }

  std::string in_case(std::string_view text, Case to) const {
    if (to == Case::none) return std::string(text);
    std::string same;
    std::string changed;
    for (const char32_t code : code_points(text)) {
      append_utf8(same, code);
      append_utf8(changed, in_case(code, to));
    }
    require(same == text, "a string is not UTF-8");
    return changed;
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, DType::string);
    Dims dims = io.dims(0);
    if (!dims.empty()) dims.back() = Dim();
    io.set(0, DType::string, std::move(dims));
  }

  Tensors evaluate(const Evaluation& io) const override {
    Shape shape = io[0].shape();
    require(shape.size() == 1 || (shape.size() == 2 && shape[0] == 1),
            "the input should have the shape [C] or [1, C], but has {}", shape);
    Strings kept;
    for (const std::string_view text : io[0].values<std::string_view>()) {
      if (stop_words.empty() || !stop_words.contains(in_case(text, compared))) {
        kept.push_back(in_case(text, change));
      }
    }
    if (kept.empty()) kept.emplace_back();
    shape.back() = std::ssize(kept);
    return {Tensor::of_strings(std::move(shape), std::move(kept))};
  }
};

}  // namespace

Table strings_table() {
  return {
      define<StringConcat>("StringConcat", {2}),
      define<StringSplit>("StringSplit", {1}),
      define<StringNormalizer>("StringNormalizer", {1}),
  };
}

}  // namespace skerry::ops
