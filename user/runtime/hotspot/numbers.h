/* HotSpot's compressed streams of numbers, which hold line tables and inlining records. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct numbers {
    const uint8_t *next, *end;
    unsigned jdk_version;
    bool overrun; /* a read went past the end, and gave 0 */
};

uint32_t numbers_read(struct numbers *numbers);

/* The line of a bytecode index, from a method's line table; 0 if it has none. */
uint32_t numbers_find_line(struct numbers *table, uint32_t bci);
