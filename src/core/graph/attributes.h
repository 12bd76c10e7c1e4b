#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

struct Graph;

using Ints = std::vector<Index>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
using Subgraph = std::shared_ptr<const Graph>;

/// A named attribute. Its members are out of line, since every operator's file makes some.
struct Attribute {
  using Value = std::variant<Index, float, std::string, Ints, Floats, Strings, Tensor, Subgraph>;

  Attribute(std::string_view name, Index value);
  Attribute(std::string_view name, int value);
  Attribute(std::string_view name, DType value);
  Attribute(std::string_view name, float value);
  Attribute(std::string_view name, std::string_view value);
  Attribute(std::string_view name, Ints value);
  Attribute(std::string_view name, Floats value);
  Attribute(std::string_view name, Strings value);
  Attribute(std::string_view name, Tensor value);
  Attribute(std::string_view name, Subgraph value);
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  std::string name;
  Value value;
};

/// A node's attributes. A getter throws if the attribute has another type, or if it is absent
/// and there is no fallback.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> items);

  bool has(std::string_view name) const { return find(name) != nullptr; }

  Index integer(std::string_view name) const;
  Index integer(std::string_view name, Index fallback) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name) const;
  float real(std::string_view name, float fallback) const;
  std::string text(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  const Tensor& tensor(std::string_view name) const;
  const Graph& graph(std::string_view name) const;

  /// Lists are empty if absent.
  Ints ints(std::string_view name) const;
  Floats reals(std::string_view name) const;
  Strings texts(std::string_view name) const;

  /// The position of a text attribute among `options`, the first of which is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> options) const;

  void set(Attribute attribute);
  void erase(std::string_view name);
  const Attribute* find(std::string_view name) const;

  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  template <class T>
  const T& get(std::string_view name) const;

  std::vector<Attribute> items_;
};

}  // namespace skerry
