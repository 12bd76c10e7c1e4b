#pragma once

// Whatever flags the firmware is built with, floats must round as they do in the emulator, and no
// loop may become a call of the C library. Clang's pragmas undo fewer flags than GCC's, and
// `sk_rounded` covers the rest.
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
