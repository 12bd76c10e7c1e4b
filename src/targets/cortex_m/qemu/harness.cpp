#include "targets/cortex_m/compiler/emit/sources.h"
#include "targets/cortex_m/qemu/qemu.h"

namespace skerry::qemu {
namespace {

constexpr const char* source = R"(#include "inference.h"

extern "C" {{
extern uint32_t bss_start[], bss_end[], stack_top[];
extern char flash_bytes[];
}}

#ifdef PROFILE
uint32_t skerry_marks[{steps} + 1];
#endif

// Semihosting.
__attribute__((noinline)) static uint32_t host(uint32_t operation, const void* argument) {{
  register uint32_t r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}}

__attribute__((noinline)) static void move(bool writes, const void* data, uint32_t bytes) {{
  const uint32_t console[] = {{(uint32_t) ":tt", writes ? 4U : 0U, 3}};
  const uint32_t request[] = {{host(1, console), (uint32_t)data, bytes}};
  if (host(writes ? 5 : 6, request) != 0) host(0x18, 0);
}}

static void fault() {{
  host(4, "error: the core took a fault\n");
  host(0x18, 0);
}}

__attribute__((noinline)) static void run() {{
  volatile uint32_t* const counter = (volatile uint32_t*){counter:#x};
  volatile uint32_t* const painted = stack_top - 2048;
  for (volatile uint32_t* p = bss_start; p < bss_end; ++p) *p = 0;
{reads}  uint32_t* now;
  __asm__ volatile("mov %0, sp" : "=r"(now));
  for (volatile uint32_t* p = painted; p < now; ++p) *p = 0xA5C3A5C3;

  const uint32_t start = *counter;
#ifdef {NAME}_OK
  const uint32_t status = {name}_run();
#else  // A folder of Skerry 0.1
  const uint32_t status = ({name}_run(), 0);
#endif
  const uint32_t end = *counter;

  volatile uint32_t* deepest = painted;
  while (*deepest == 0xA5C3A5C3) ++deepest;
  const uint32_t trailer[] = {{start, end, (uint32_t)stack_top - (uint32_t)deepest,
                              (uint32_t)bss_end - (uint32_t)bss_start, (uint32_t)flash_bytes,
                              status}};
{writes}  move(true, trailer, sizeof(trailer));
#ifdef PROFILE
  move(true, skerry_marks, 4 * {steps});
#endif
}}

extern "C" void reset() {{
  *(volatile uint32_t*)0xE000ED88 = 0xF << 20;  // Turns on the FPU and Helium
  __asm__ volatile("dsb\n isb");
  run();
  host(0x18, (const void*)0x20026);
}}

__attribute__((section(".vectors"), used)) static void (*const vectors[])() = {{
    (void (*)())stack_top, reset, fault, fault}};
)";

constexpr const char* script = R"(ENTRY(reset)
SECTIONS {{
  .text 0 : {{ KEEP(*(.vectors)) *(.text*) }}
  .rodata {constants:#x} : {{ *(.rodata*) }}
  .bss {ram:#x} (NOLOAD) : {{ bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; }}
  .data : {{ *(.data*) }}
  /DISCARD/ : {{ *(.ARM.exidx*) }}
}}
ASSERT(SIZEOF(.data) == 0, "error: the firmware has initialised variables")
stack_top = {ram:#x} + {size};
flash_bytes = SIZEOF(.text) + SIZEOF(.rodata);
)";

}  // namespace

std::string firmware_source(const cortex_m::FirmwarePlan& plan, const QemuBoard& board) {
  const auto moves = [&](const std::vector<cortex_m::Port>& ports, bool writes) {
    std::string text;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      text += format("  move({}, {}_{}_{}(), {});\n", writes, plan.name,
                     writes ? "output" : "input", i, ports[i].bytes());
    }
    return text;
  };
  return filled(source, plan, fmt::arg("steps", plan.calls.size()),
                fmt::arg("counter", board.counter), fmt::arg("reads", moves(plan.inputs, false)),
                fmt::arg("writes", moves(plan.outputs, true)));
}

std::string profile_header(const QemuBoard& board) {
  return format(
      "#include <stdint.h>\n#define PROFILE\nextern uint32_t skerry_marks[];\n"
      "#define SKERRY_AFTER_STEP(n) skerry_marks[n] = *(volatile uint32_t*){:#x}\n",
      board.counter);
}

std::string linker_script(const QemuBoard& board) {
  return format(fmt::runtime(script), fmt::arg("constants", board.constants),
                fmt::arg("ram", board.ram), fmt::arg("size", most_ram));
}

}  // namespace skerry::qemu
