/* What the reader of names sends back, which a hostile file could have shaped. */
#include "fuzz.h"

#include "symbols/module_frames.h"

#include <fcntl.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct module *module;
    if (!module)
        module = module_from_fd(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self", NULL);
    static const uint64_t values[] = {0x1000, 0x2000};
    struct backtrace *chains[G_N_ELEMENTS(values)];
    g_autofree char *problem = NULL;
    module_frames_parse(&(GByteArray){(uint8_t *)data, size}, module,
                        (struct addresses){values, G_N_ELEMENTS(values)}, chains, &problem);
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_assert_true(chains[i]->depth > 0 && !chains[i]->frames[chains[i]->depth - 1]->inlined);
        backtrace_unref(chains[i]);
    }
    return 0;
}
