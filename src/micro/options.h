#pragma once

// Fused multiply-adds would round otherwise than the emulation, and no loop may become a call of
// the C library.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off", "no-tree-loop-distribute-patterns")
#else
#pragma STDC FP_CONTRACT OFF
#endif
