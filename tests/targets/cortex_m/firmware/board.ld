/* QEMU loads each section at its address, so the start-up copies nothing. */
ENTRY(reset)
SECTIONS {
  .text 0 : { KEEP(*(.vectors)) *(.text*) }
  .rodata : { *(.rodata*) }
  .init_array : { *(.init_array*) *(.fini_array*) }
  .external_flash 0x60000 : { *(.external_flash) }
  .got 0x20000000 : { *(.got.plt) *(.got) }
  .data : { *(.data*) }
  .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; }
  .sdram 0x20040000 (NOLOAD) : { *(.sdram) }
  /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
stack_top = 0x20070000;
