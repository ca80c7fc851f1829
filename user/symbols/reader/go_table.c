#include "symbols/reader/go_table.h"

#include "symbols/reader/reader.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* The runtime's pcHeader. Offsets count from its start. */
struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count;
    uint64_t text_start;
    uint64_t names, units, files, values, functions;
};

/* One for each function and one to end the last. Records count from the first entry. */
struct entry {
    uint32_t text_offset, record;
};

/* The start of the runtime's _func. */
struct function {
    uint32_t text_offset, name;
};

static bool copy(const uint8_t *table, size_t size, uint64_t offset, void *out, size_t count)
{
    if (offset > size || count > size - offset)
        return false;
    memcpy(out, table + offset, count);
    return true;
}

void go_table_visit(const uint8_t *table, size_t size,
                    void (*visit)(const struct symbol *symbol, void *context), void *context)
{
    struct header header;
    if (!copy(table, size, 0, &header, sizeof header) ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.pointer_size != sizeof header.text_start || header.text_start == 0)
        return;
    for (uint64_t i = 0; i < header.function_count; i++) {
        struct entry pair[2];
        struct function function;
        if (!copy(table, size, header.functions + i * sizeof *pair, pair, sizeof pair) ||
            !copy(table, size, header.functions + pair->record, &function, sizeof function) ||
            function.text_offset != pair->text_offset || pair[1].text_offset < pair->text_offset)
            return;
        uint64_t name = header.names + function.name;
        if (name >= size || !memchr(table + name, '\0', MIN(size - name, MAX_RECORD_TEXT)))
            continue;
        struct symbol symbol = {
            .name = (const char *)table + name,
            .address = header.text_start + pair->text_offset,
            .size = pair[1].text_offset - pair->text_offset,
            .defined = true,
            .function = true,
        };
        visit(&symbol, context);
    }
}
