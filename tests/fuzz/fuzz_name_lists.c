/* Perf maps and kallsyms. */
#include "fuzz.h"

#include "symbols/kallsyms.h"
#include "symbols/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t values[] = {0, 0x1000, 0x1008, 0x2000, UINT64_MAX};
    static void (*const sources[])(int, struct addresses, struct frame **) = {perf_map_name,
                                                                              kallsyms_name};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        autoclose int fd = fuzz_file(data, size);
        struct frame *frames[G_N_ELEMENTS(values)];
        sources[i](fd, (struct addresses){values, G_N_ELEMENTS(values)}, frames);
        for (size_t j = 0; j < G_N_ELEMENTS(values); j++) {
            g_assert_true(frames[j]->address == values[j]);
            frame_unref(frames[j]);
        }
    }
    return 0;
}
