#pragma once

// The interpreter of fused elementwise expressions.
//
// An expression is only known when a model loads, and dispatching each of its steps for each vector
// would cost more than the arithmetic. So the interpreter has one accumulator that is many vectors
// wide and stays in registers, and each instruction works on all of them. A block of positions goes
// through the whole expression before the next starts, so all inputs stream from memory together.
//
// A short expression is limited by memory, where the interpreter's bursts of loads lose to a plain
// loop. So the commonest sequences of instructions are also compiled, from the same definitions.
//
// The accumulator stays in registers only while every loop over it is unrolled and its address
// never leaves the function.

#include "backends/cpu/simd/bytecode_kernels.h"
#include "backends/cpu/simd/elementwise.h"
#include "backends/cpu/simd/integer/bytes.h"

namespace skerry::cpu::SKERRY_ISA {

inline constexpr int line_floats = 16;
inline constexpr int prefetch_distance = 1024;  // In floats

/// Applies an arithmetic instruction to the accumulator. `with_a` and `with_b` each call their
/// argument with a function that gives vector `v` of that source.
template <int N, class WithA, class WithB>
inline void execute(Opcode opcode, const Activation& activation, Vec (&x)[N], const WithA& with_a,
                    const WithB& with_b) {
  const auto each = [&](const auto& f) {
    SKERRY_UNROLL
    for (int v = 0; v < N; ++v) x[v] = f(x[v], v);
  };
  const auto unary = [&](const auto& f) { each([&](Vec y, int) { return f(y); }); };
  const auto binary = [&](const auto& f) {
    with_a([&](const auto& a) { each([&](Vec y, int v) { return f(y, a(v)); }); });
  };
  const auto ternary = [&](const auto& f) {
    with_a([&](const auto& a) {
      with_b([&](const auto& b) { each([&](Vec y, int v) { return f(y, a(v), b(v)); }); });
    });
  };
  switch (opcode) {
    using enum Opcode;
    case load: return binary([](Vec, Vec a) { return a; });
    case add: return binary([](Vec y, Vec a) { return y + a; });
    case subtract: return binary([](Vec y, Vec a) { return y - a; });
    case subtract_from: return binary([](Vec y, Vec a) { return a - y; });
    case multiply: return binary([](Vec y, Vec a) { return y * a; });
    case divide: return binary([](Vec y, Vec a) { return y / a; });
    case divide_into: return binary([](Vec y, Vec a) { return a / y; });
    case add_product: return ternary([](Vec y, Vec a, Vec b) { return y + a * b; });
    case maximum: return binary([](Vec y, Vec a) { return SKERRY_ISA::maximum(y, a); });
    case minimum: return binary([](Vec y, Vec a) { return SKERRY_ISA::minimum(y, a); });
    case prelu: return binary([](Vec y, Vec a) { return y < 0 ? y * a : y; });
    case less: return ternary([](Vec y, Vec a, Vec b) { return y < a ? b : Vec{}; });
    case less_equal: return ternary([](Vec y, Vec a, Vec b) { return y <= a ? b : Vec{}; });
    case greater: return ternary([](Vec y, Vec a, Vec b) { return y > a ? b : Vec{}; });
    case greater_equal: return ternary([](Vec y, Vec a, Vec b) { return y >= a ? b : Vec{}; });
    case equal: return ternary([](Vec y, Vec a, Vec b) { return y == a ? b : Vec{}; });
    case not_equal: return ternary([](Vec y, Vec a, Vec b) { return y != a ? b : Vec{}; });
    case between:
      return binary([low = activation.alpha, high = activation.beta](Vec y, Vec a) {
        return ((y > low) & (y < high)) ? a : Vec{};
      });
    case select: return ternary([](Vec y, Vec a, Vec b) { return y != 0 ? a : b; });
    case flush: return binary([](Vec y, Vec a) { return abs(y) < a ? Vec{} : y; });
    case negate: return unary([](Vec y) { return -y; });
    case absolute: return unary([](Vec y) { return abs(y); });
    case activate: return with_activation(activation, unary);
    default: return;
  }
}

/// Interprets the instructions for each block of `N` vectors from position `first` to `last`.
template <int N, class Lanes>
[[gnu::flatten, gnu::noinline]] void run_blocks(const BytecodeRun& run, Index first, Index last,
                                                Lanes part) {
  const auto [begin, end, sources, out, count] = run;
  for (Index at = first; at < last; at += N * lanes) {
    const auto address = [at, all = sources](int index) {
      return all[index].data + (all[index].kind == VectorSource::Kind::array ? at : 0);
    };
    const auto reader = [&, all = sources](const int& index) {
      return [&, all](const auto& use) {
        const float* p = address(index);
        if (all[index].kind == VectorSource::Kind::scalar)
          return use([scalar = splat(*p)](int) { return scalar; });
        use([part, p](int v) { return part.load(p + v * lanes); });
      };
    };
    Vec x[N] = {};
    const auto save = [&](float* to, auto how) {
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) how.store(to + v * lanes, x[v]);
    };
    for (const VectorInstruction* i = begin; i != end; ++i) {
      if (i->opcode < Opcode::store) {
        execute(i->opcode, i->activation, x, reader(i->a), reader(i->b));
      } else if (i->opcode == Opcode::store) {
        save(const_cast<float*>(address(i->a)), FullVector{});
      } else if (i->opcode == Opcode::prefetch) {
        const float* block = i->a == source_one ? out + at : address(i->a);
        SKERRY_UNROLL
        for (int ahead = 0; ahead < N * lanes; ahead += line_floats)
          __builtin_prefetch(block + prefetch_distance + ahead);
      } else {
        float numbers[N * lanes];
        save(numbers, FullVector{});
        const Index step = sources[i->a].kind == VectorSource::Kind::scalar ? 0 : 1;
        i->function({{numbers, address(i->a)}, {1, step}, numbers, N * part.count});
        SKERRY_UNROLL
        for (int v = 0; v < N; ++v) x[v] = load(numbers + v * lanes);
      }
    }
    save(out + at, part);
  }
}

inline constexpr int key_bits = 8;

/// What selects the code for an instruction: all but its addresses and numbers.
struct InstructionForm {
  constexpr std::uint64_t key() const {
    const int code =
        opcode == Opcode::activate ? 32 + static_cast<int>(activation) : static_cast<int>(opcode);
    return 4 * code + (a_varies ? 2 : 0) + (b_varies ? 1 : 0);
  }

  Opcode opcode;
  bool a_varies = false;
  bool b_varies = false;
  Activation::Kind activation = Activation::Kind::none;
};

/// Runs instructions of exactly these forms as one plain loop.
template <InstructionForm... Forms>
[[gnu::flatten, gnu::noinline]] void run_compiled(const BytecodeRun& run) {
  constexpr int size = sizeof...(Forms);
  constexpr InstructionForm forms[] = {Forms...};
  const float* arrays[2 * size];
  Vec scalars[2 * size];
  Activation activations[size];
  for_constants<size>([&](int i) {
    arrays[2 * i] = run.sources[run.begin[i].a].data;
    arrays[2 * i + 1] = run.sources[run.begin[i].b].data;
    scalars[2 * i] = splat(*arrays[2 * i]);
    scalars[2 * i + 1] = splat(*arrays[2 * i + 1]);
    activations[i] = {forms[i].activation, run.begin[i].activation.alpha,
                      run.begin[i].activation.beta};
  });
  for_vectors(run.count, [&, out = run.out](Index at, auto part) {
    const auto reader = [&](int k, bool varies) {
      return [value = varies ? part.load(arrays[k] + at) : scalars[k]](const auto& use) {
        use([=](int) { return value; });
      };
    };
    Vec x[1] = {};
    for_constants<size>([&]<int I>(Constant<I>) {
      constexpr InstructionForm form = forms[I];
      execute(form.opcode, activations[I], x, reader(2 * I, form.a_varies),
              reader(2 * I + 1, form.b_varies));
    });
    part.store(out + at, x[0]);
  });
}

/// Runs a load and then these forms, if `key` is theirs.
template <InstructionForm... Forms>
inline bool try_compiled(std::uint64_t key, const BytecodeRun& run) {
  constexpr InstructionForm first = {Opcode::load, true};
  std::uint64_t own = 1U << key_bits | first.key();
  ((own = own << key_bits | Forms.key()), ...);
  if (key == own) run_compiled<first, Forms...>(run);
  return key == own;
}

/// The sequences that are compiled: a product, a scale and shift, the gradients of ReLU and Clip,
/// and the moving averages and steps of optimizers. Gives false for any other.
inline bool run_if_compiled(const BytecodeRun& run) {
  const auto varies = [&](int i) { return run.sources[i].kind != VectorSource::Kind::scalar; };
  std::uint64_t key = 1;
  for (const auto* i = run.begin; i != run.end && i->opcode != Opcode::prefetch; ++i) {
    if (key >> (64 - key_bits) != 0) return false;
    key = key << key_bits |
          InstructionForm{i->opcode, varies(i->a), varies(i->b), i->activation.kind}.key();
  }
  constexpr InstructionForm times = {Opcode::multiply, true};
  constexpr InstructionForm scaled = {Opcode::multiply};
  constexpr InstructionForm plus_product = {Opcode::add_product, true, true};
  constexpr InstructionForm plus_scaled = {Opcode::add_product, true};
  constexpr InstructionForm flushed = {Opcode::flush};
  constexpr InstructionForm clamped = {.opcode = Opcode::activate,
                                       .activation = Activation::Kind::clamp};
  constexpr InstructionForm root = {.opcode = Opcode::activate,
                                    .activation = Activation::Kind::sqrt};
  return try_compiled<times>(key, run) || try_compiled<plus_product>(key, run) ||
         try_compiled<plus_product, clamped>(key, run) ||
         try_compiled<InstructionForm{Opcode::greater, false, true}>(key, run) ||
         try_compiled<InstructionForm{Opcode::between, true}>(key, run) ||
         try_compiled<plus_scaled>(key, run) || try_compiled<scaled, plus_scaled>(key, run) ||
         try_compiled<plus_scaled, flushed>(key, run) ||
         try_compiled<scaled, plus_scaled, flushed>(key, run) ||
         try_compiled<plus_scaled, plus_scaled, flushed>(key, run) ||
         try_compiled<scaled, plus_scaled, plus_scaled, flushed>(key, run) ||
         try_compiled<times, scaled, plus_scaled, flushed>(key, run) ||
         try_compiled<root, InstructionForm{Opcode::add},
                      InstructionForm{Opcode::divide_into, true}, scaled, plus_scaled>(key, run);
}

inline void run_bytecode(const BytecodeRun& run) {
  static_assert(registers / 2 * lanes <= block_floats);
  if (run_if_compiled(run)) return;
  Index done = 0;
  const auto run_whole = [&]<int N>(Constant<N>) {
    const Index size = (run.count - done) / (N * lanes) * (N * lanes);
    if (size > 0) run_blocks<N>(run, done, done + size, FullVector{});
    done += size;
  };
  run_whole(Constant<is_fallback ? 4 : registers / 2>{});
  if constexpr (registers > 16) run_whole(Constant<registers / 8>{});
  for (; done < run.count; done += lanes)
    run_blocks<1>(run, done, done + 1, AnyVector{min(run.count - done, lanes)});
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
