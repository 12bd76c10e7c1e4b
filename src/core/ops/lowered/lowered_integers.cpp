#include "core/ops/lowered/lowered_integers.h"

namespace skerry::ops {

cpu::PackedIntegers read_packing(const Attributes& a) {
  cpu::PackedIntegers packed = {static_cast<cpu::IntegerMethod>(a.integer("method"))};
  // Each list starts with -1.
  for (const Index word : a.ints("repeats")) {
    if (word < 0)
      packed.repeats.emplace_back();
    else
      packed.repeats.back().push_back(word);
  }
  return packed;
}

void write_packing(Attributes& a, const cpu::PackedIntegers& packed) {
  Ints all;
  for (const Ints& words : packed.repeats) {
    all.push_back(-1);
    all.insert(all.end(), words.begin(), words.end());
  }
  a.set({"method", static_cast<int>(packed.method)});
  a.set({"repeats", std::move(all)});
}

cpu::ByteRange read_range(const Attributes& a) {
  const Ints v = a.ints("range");
  return {static_cast<int>(v.at(0)), static_cast<int>(v.at(1)), static_cast<int>(v.at(2))};
}

void write_range(Attributes& a, cpu::ByteRange range) {
  a.set({"range", Ints{range.zero, range.low, range.high}});
}

cpu::Combination read_combination(const Attributes& a) {
  return {a.flag("multiplies"),
          static_cast<int>(a.integer("a_zero")),
          static_cast<int>(a.integer("b_zero")),
          a.real("a_scale"),
          a.real("b_scale"),
          read_range(a)};
}

void write_combination(Attributes& a, const cpu::Combination& combination) {
  a.set({"multiplies", combination.multiplies ? 1 : 0});
  a.set({"a_zero", combination.a_zero});
  a.set({"b_zero", combination.b_zero});
  a.set({"a_scale", combination.a_scale});
  a.set({"b_scale", combination.b_scale});
  write_range(a, combination.range);
}

}  // namespace skerry::ops
