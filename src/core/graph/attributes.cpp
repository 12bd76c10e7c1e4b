#include "core/graph/attributes.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace skerry {

Attribute::Attribute(std::string_view name, Index value) : name(name), value(value) {}
Attribute::Attribute(std::string_view name, int value) : Attribute(name, Index{value}) {}
Attribute::Attribute(std::string_view name, DType value) : name(name), value(Index(value)) {}
Attribute::Attribute(std::string_view name, float value) : name(name), value(value) {}
Attribute::Attribute(std::string_view name, std::string_view value)
    : name(name), value(std::string(value)) {}
Attribute::Attribute(std::string_view name, Ints value) : name(name), value(std::move(value)) {}
Attribute::Attribute(std::string_view name, Floats value) : name(name), value(std::move(value)) {}
Attribute::Attribute(std::string_view name, Strings value) : name(name), value(std::move(value)) {}
Attribute::Attribute(std::string_view name, Tensor value) : name(name), value(std::move(value)) {}
Attribute::Attribute(std::string_view name, Subgraph value) : name(name), value(std::move(value)) {}
Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

Attributes::Attributes(std::initializer_list<Attribute> items) : items_(items) {}

const Attribute* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(items_, name, &Attribute::name);
  return found == items_.end() ? nullptr : &*found;
}

template <class T>
const T& Attributes::get(std::string_view name) const {
  constexpr std::array kinds = {"an integer",         "a float",          "a string",
                                "a list of integers", "a list of floats", "a list of strings",
                                "a tensor",           "a graph"};
  const Attribute* attribute = find(name);
  require(attribute != nullptr, "the attribute '{}' is missing", name);
  if (const T* value = std::get_if<T>(&attribute->value)) return *value;
  fail("the attribute '{}' should be {}, but is {}", name, kinds[Attribute::Value(T{}).index()],
       kinds[attribute->value.index()]);
}

Index Attributes::integer(std::string_view name) const { return get<Index>(name); }
float Attributes::real(std::string_view name) const { return get<float>(name); }
std::string Attributes::text(std::string_view name) const { return get<std::string>(name); }
const Tensor& Attributes::tensor(std::string_view name) const { return get<Tensor>(name); }
const Graph& Attributes::graph(std::string_view name) const { return *get<Subgraph>(name); }

Index Attributes::integer(std::string_view name, Index fallback) const {
  return has(name) ? integer(name) : fallback;
}

bool Attributes::flag(std::string_view name, bool fallback) const {
  return has(name) ? integer(name) != 0 : fallback;
}

float Attributes::real(std::string_view name, float fallback) const {
  return has(name) ? real(name) : fallback;
}

std::string Attributes::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? text(name) : std::string(fallback);
}

Ints Attributes::ints(std::string_view name) const { return has(name) ? get<Ints>(name) : Ints(); }

Floats Attributes::reals(std::string_view name) const {
  return has(name) ? get<Floats>(name) : Floats();
}

Strings Attributes::texts(std::string_view name) const {
  return has(name) ? get<Strings>(name) : Strings();
}

int Attributes::choice(std::string_view name,
                       std::initializer_list<std::string_view> options) const {
  const std::string value = text(name, *options.begin());
  const auto* found = std::ranges::find(options, value);
  if (found == options.end()) {
    fail("the attribute '{}' is '{}', but should be one of {}", name, value,
         join(Strings(options.begin(), options.end())));
  }
  return static_cast<int>(found - options.begin());
}

void Attributes::set(Attribute attribute) {
  erase(attribute.name);
  items_.push_back(std::move(attribute));
}

void Attributes::erase(std::string_view name) {
  std::erase_if(items_, [&](const Attribute& item) { return item.name == name; });
}

}  // namespace skerry
