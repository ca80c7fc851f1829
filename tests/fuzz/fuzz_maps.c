#include "fuzz.h"

#include "target/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *text = fdopen(fuzz_file(data, size), "r");
    if (!text)
        abort();
    g_autoptr(GArray) mappings = maps_parse(text);
    fclose(text);
    for (unsigned i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        g_assert_true(maps_find(mappings, mapping->start) == mapping);
        g_assert_true(maps_find(mappings, mapping->end - 1) == mapping);
    }
    return 0;
}
