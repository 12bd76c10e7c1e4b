// A start-up for QEMU's MPS2 and MPS3 boards, and what instrumented code calls. It is built apart
// from the flags under test. Each macro that it asks for puts the core in a state that real
// firmware has.

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define CCR REGISTER(0xE000ED14)
#define CPACR REGISTER(0xE000ED88)
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)

extern uint32_t bss_start[], bss_end[], stack_top[];
void application(void);

static uint32_t semihost(uint32_t operation, const void* argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static void stop(const char* reason) {
  semihost(4, reason);
  semihost(0x18, 0);
}

void transfer(int writes, const void* data, uint32_t bytes) {
  const uint32_t console[] = {(uint32_t)":tt", writes ? 4 : 0, 3};
  const uint32_t request[] = {semihost(1, console), (uint32_t)data, bytes};
  if (semihost(writes ? 5 : 6, request) != 0) stop("the data ended\n");
}

// QEMU's clock counts instructions.
uint32_t ticks(void) {
#ifdef UNPRIVILEGED
  return 0;
#else
  return 0xFFFFFF - SYST_CVR;
#endif
}

static void fault(void) { stop("the core took a fault\n"); }

static void interrupt(void) {
  const uint32_t* r9;
  __asm__ volatile("mov %0, r9" : "=r"(r9));
  if (r9 != bss_start) stop("an interrupt found r9 changed\n");
}

void reset(void) {
  CPACR = 0xF << 20;
  __asm__ volatile("dsb\n isb\n mov r9, %0" : : "r"(bss_start));
  for (volatile uint32_t* p = bss_start; p < bss_end; ++p) *p = 0;
#ifdef INTERRUPTS_READ_R9
  SYST_RVR = 5;
  SYST_CSR = 7;
#else
  SYST_RVR = 0xFFFFFF;
  SYST_CSR = 5;
#endif
  while (SYST_CVR == 0) continue;
#ifdef TRAPS_UNALIGNED
  CCR |= 8;
#endif
#ifdef FLUSHES_TO_ZERO  // As the start-up of a program that is linked with -ffast-math does
  __builtin_arm_set_fpscr(__builtin_arm_get_fpscr() | 1 << 24);
#endif
#ifdef UNPRIVILEGED
  __asm__ volatile("msr control, %0\n isb" : : "r"(1));
#endif
  application();
#ifdef FLUSHES_TO_ZERO
  if (!(__builtin_arm_get_fpscr() & 1 << 24)) stop("the mode of the FPU has changed\n");
#endif
  semihost(0x18, (const void*)0x20026);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))stack_top, reset, fault, fault, [15] = interrupt};

uint32_t __stack_chk_guard = 0x5AFE5AFE;
void __stack_chk_fail(void) { stop("the stack protector fired\n"); }

// Like real hooks, these change the registers that a callee may change.
static void hook(void) {
  __asm__ volatile("mov r0, #0\n mov r1, #0\n mov r2, #0\n mov r3, #0\n mov r12, #0" ::
                       : "r0", "r1", "r2", "r3", "r12");
}
#define HOOK(name) void name(void) __attribute__((alias("hook")))
HOOK(__cyg_profile_func_enter);
HOOK(__cyg_profile_func_exit);
HOOK(__sanitizer_cov_trace_pc);
HOOK(__gcov_init);
HOOK(__gcov_exit);
HOOK(__gcov_merge_add);
HOOK(llvm_gcov_init);
HOOK(llvm_gcda_start_file);
HOOK(llvm_gcda_emit_function);
HOOK(llvm_gcda_emit_arcs);
HOOK(llvm_gcda_summary_info);
HOOK(llvm_gcda_end_file);
HOOK(mcount);

// What -pg calls. Its caller has pushed lr.
__attribute__((naked)) void __gnu_mcount_nc(void) { __asm__("mov r12, lr\n pop {lr}\n bx r12"); }
