#include "fuzz.h"

#include "symbols/reader/go_table.h"

static void check(const struct symbol *symbol, void *end)
{
    g_assert_true(symbol->name + strlen(symbol->name) < (const char *)end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    go_table_visit(data, size, check, (void *)(data + size));
    return 0;
}
