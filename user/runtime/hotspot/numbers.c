#include "runtime/hotspot/numbers.h"

#define LONGEST_NUMBER 5
#define FIRST_CONTINUING_BYTE 192
#define LONG_LINE_ENTRY 0xff

static uint8_t read_byte(struct numbers *numbers)
{
    if (numbers->next < numbers->end)
        return *numbers->next++;
    numbers->overrun = true;
    return 0;
}

/* Pack200's UNSIGNED5. Since JDK 20 each byte is one higher, so that none is 0. */
uint32_t numbers_read(struct numbers *numbers)
{
    uint32_t sum = 0;
    for (unsigned i = 0; i < LONGEST_NUMBER; i++) {
        uint32_t byte = read_byte(numbers);
        sum += (byte - (numbers->jdk_version >= 20)) << (6 * i);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return numbers->overrun ? 0 : sum;
}

static uint32_t read_difference(struct numbers *numbers)
{
    uint32_t folded = numbers_read(numbers);
    return (folded >> 1) ^ -(folded & 1);
}

/* Entries are differences from the one before, and need not be in the order of the bytecodes. */
uint32_t numbers_find_line(struct numbers *table, uint32_t bci)
{
    uint32_t entry_bci = 0, entry_line = 0, best_bci = 0, best_line = 0;
    for (uint8_t byte; (byte = read_byte(table));) {
        entry_bci += byte == LONG_LINE_ENTRY ? read_difference(table) : byte >> 3u;
        entry_line += byte == LONG_LINE_ENTRY ? read_difference(table) : byte & 7u;
        if (entry_bci == bci && !table->overrun)
            return entry_line;
        if (entry_bci < bci && entry_bci >= best_bci) {
            best_bci = entry_bci;
            best_line = entry_line;
        }
    }
    return table->overrun ? 0 : best_line;
}
