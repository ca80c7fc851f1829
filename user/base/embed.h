/* Puts a file into the program, as the array `symbol`. A zero byte follows it, at `symbol_end`. */
#pragma once

#define EMBED(symbol, path)                                                     \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n" #symbol \
            "_end: .byte 0\n.popsection");                                      \
    extern const char symbol[], symbol##_end[] /* NOLINT(bugprone-macro-parentheses) */
