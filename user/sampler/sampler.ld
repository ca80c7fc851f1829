/* One segment of code from the start of the file, so that one mmap loads it, and then the state. */

PHDRS {
    code PT_LOAD FILEHDR PHDRS FLAGS(5);
    state PT_LOAD FLAGS(6);
    dynamic PT_DYNAMIC FLAGS(4);
    frames PT_GNU_EH_FRAME FLAGS(4);
}

SECTIONS {
    . = SIZEOF_HEADERS;
    .text : { code_start = .; *(.text .text.*) code_end = .; } :code
    .rodata : { *(.rodata .rodata.*) }
    .stapsdt.base : { usdt_base = .; BYTE(0) }
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .got : { *(.got .got.plt) }
    .unloadable : { *(.data .data.* .rela.*) }
    .eh_frame : { *(.eh_frame) }
    .eh_frame_hdr : { *(.eh_frame_hdr) } :code :frames
    .dynamic : { *(.dynamic) } :code :dynamic
    /* The largest page size. */
    .bss ALIGN(65536) : { *(.bss .bss.*) } :state
    /DISCARD/ : { *(.comment .note.gnu.* .note.GNU-stack) }
}

ASSERT(SIZEOF(.unloadable) == 0, "the sampler can have no initialised data and no relocation")
