#pragma once

// The interpreter of fused elementwise expressions.
//
// An expression is only known when a model loads, and dispatching each of its steps for each vector
// would cost more than the arithmetic. So the interpreter has one accumulator that is many vectors
// wide and stays in registers, and each instruction works on all of them. A block of positions goes
// through the whole expression before the next starts, so all inputs stream from memory together.
//
// The accumulator stays in registers only while every loop over it is unrolled and its address
// never leaves the function.

#include "backends/cpu/simd/bytecode_kernels.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/elementwise.h"

namespace skerry::cpu::SKERRY_ISA {

inline constexpr int line_floats = 16;
inline constexpr int prefetch_distance = 1024;  // In floats

/// Runs the instructions on each block of `N` vectors from position `first` to `last`.
template <int N, class Lanes>
[[gnu::flatten, gnu::noinline]] void run_blocks(const VectorInstruction* begin,
                                                const VectorInstruction* end,
                                                const VectorSource* sources, float* out,
                                                Index first, Index last, Lanes part) {
  using Kind = VectorSource::Kind;
  for (Index at = first; at < last; at += N * lanes) {
    Vec x[N] = {};

    // Calls `use` with a function that gives vector `v` of the source.
    const auto with_source = [&](int index, const auto& use) {
      const auto [data, kind] = sources[index];
      if (kind == Kind::scalar) return use([scalar = splat(*data)](int) { return scalar; });
      use([part, p = kind == Kind::array ? data + at : data](int v) {
        return part.load(p + v * lanes);
      });
    };
    const auto save = [&](float* to) {
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) store(to + v * lanes, x[v]);
    };
    const auto unary = [&](const auto& f) {
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) x[v] = f(x[v]);
    };

    for (const VectorInstruction* i = begin; i != end; ++i) {
      const auto binary = [&](const auto& f) {
        with_source(i->a, [&](const auto& a) {
          SKERRY_UNROLL
          for (int v = 0; v < N; ++v) x[v] = f(x[v], a(v));
        });
      };
      const auto ternary = [&](const auto& f) {
        with_source(i->a, [&](const auto& a) {
          with_source(i->b, [&](const auto& b) {
            SKERRY_UNROLL
            for (int v = 0; v < N; ++v) x[v] = f(x[v], a(v), b(v));
          });
        });
      };
      switch (i->opcode) {
        using enum Opcode;
        case load: binary([](Vec, Vec a) { return a; }); break;
        case store: save(const_cast<float*>(sources[i->a].data)); break;
        case prefetch:
          SKERRY_UNROLL
          for (int ahead = 0; ahead < N * lanes; ahead += line_floats)
            __builtin_prefetch(sources[i->a].data + at + prefetch_distance + ahead);
          break;
        case add: binary([](Vec y, Vec a) { return y + a; }); break;
        case subtract: binary([](Vec y, Vec a) { return y - a; }); break;
        case subtract_from: binary([](Vec y, Vec a) { return a - y; }); break;
        case multiply: binary([](Vec y, Vec a) { return y * a; }); break;
        case divide: binary([](Vec y, Vec a) { return y / a; }); break;
        case divide_into: binary([](Vec y, Vec a) { return a / y; }); break;
        case add_product: ternary([](Vec y, Vec a, Vec b) { return y + a * b; }); break;
        case maximum: binary([](Vec y, Vec a) { return SKERRY_ISA::maximum(y, a); }); break;
        case minimum: binary([](Vec y, Vec a) { return SKERRY_ISA::minimum(y, a); }); break;
        case prelu: binary([](Vec y, Vec a) { return y < 0 ? y * a : y; }); break;
        case less: ternary([](Vec y, Vec a, Vec b) { return y < a ? b : Vec{}; }); break;
        case less_equal: ternary([](Vec y, Vec a, Vec b) { return y <= a ? b : Vec{}; }); break;
        case greater: ternary([](Vec y, Vec a, Vec b) { return y > a ? b : Vec{}; }); break;
        case greater_equal: ternary([](Vec y, Vec a, Vec b) { return y >= a ? b : Vec{}; }); break;
        case equal: ternary([](Vec y, Vec a, Vec b) { return y == a ? b : Vec{}; }); break;
        case not_equal: ternary([](Vec y, Vec a, Vec b) { return y != a ? b : Vec{}; }); break;
        case select: ternary([](Vec y, Vec a, Vec b) { return y != 0 ? a : b; }); break;
        case flush: binary([](Vec y, Vec a) { return abs(y) < a ? Vec{} : y; }); break;
        case negate: unary([](Vec y) { return -y; }); break;
        case absolute: unary([](Vec y) { return abs(y); }); break;
        case activate: with_activation(i->activation, unary); break;
        case call: {
          float numbers[N * lanes];
          save(numbers);
          const auto [data, kind] = sources[i->a];
          i->function({{numbers, kind == Kind::array ? data + at : data},
                       {1, kind == Kind::scalar ? 0 : 1},
                       numbers,
                       N * part.count});
          SKERRY_UNROLL
          for (int v = 0; v < N; ++v) x[v] = SKERRY_ISA::load(numbers + v * lanes);
        }
      }
    }
    SKERRY_UNROLL
    for (int v = 0; v < N; ++v) part.store(out + at + v * lanes, x[v]);
  }
}

inline void run_bytecode(const VectorInstruction* begin, const VectorInstruction* end,
                         const VectorSource* sources, float* out, Index count) {
  static_assert(registers / 2 * lanes <= block_floats);
  Index done = 0;
  const auto run_whole = [&]<int N>(Constant<N>) {
    const Index size = (count - done) / (N * lanes) * (N * lanes);
    if (size > 0) run_blocks<N>(begin, end, sources, out, done, done + size, Whole{});
    done += size;
  };
  run_whole(Constant<registers / 2>{});
  run_whole(Constant<registers / 8>{});
  for (; done < count; done += lanes)
    run_blocks<1>(begin, end, sources, out, done, done + 1, Part{least(count - done, lanes)});
}

inline void densify(Rows in, float* out, Index rows, Index columns) {
  for (Index r = 0; r < rows; ++r, in.data += in.stride, out += columns) {
    if (in.step == 0) {
      for (Index c = 0; c < columns; c += lanes) store(out + c, splat(*in.data));
    } else {
      for_vectors(columns, [=](Index c, auto part) { store(out + c, part.load(in.data + c)); });
    }
  }
}

inline void densify_bools(const Byte* in, Index stride, Index step, float* out, Index rows,
                          Index columns) {
  for (Index r = 0; r < rows; ++r, in += stride, out += columns) {
    for (Index c = 0; c < columns; c += lanes) {
      const IntVec bytes =
          step == 0 ? IntVec{} + *in : to_ints(load_bytes<QuarterBytes>(in + c, columns - c));
      store(out + c, bytes != 0 ? splat(1) : Vec{});
    }
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
