#pragma once

// Whatever the build's flags, floats must round as they do in the emulation, and no loop may become
// a call of the C library. Clang's pragmas undo less than GCC's: `sk_rounded` does the rest.
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#if __clang_major__ >= 11
#pragma clang fp reassociate(off)
#endif
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-tree-loop-distribute-patterns")
#pragma GCC optimize("no-unsafe-math-optimizations", "no-associative-math", "no-reciprocal-math")
#pragma GCC optimize("no-finite-math-only", "signed-zeros")
#else
#pragma STDC FP_CONTRACT OFF
#endif
