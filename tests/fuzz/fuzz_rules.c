#include "fuzz.h"

#include "analysis/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autoclose int fd = fuzz_file(data, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GError) error = NULL;
    struct category_rules *rules = category_rules_load(path, &error);
    g_assert_true(!rules != !error);
    if (!rules)
        return 0;
    struct frame *frame =
        frame_new(&(struct frame){.function = "cache_put", .module = "libc.so.6"});
    struct backtrace *backtrace = backtrace_new(&frame, 1, true);
    category_rules_match(rules, RULES_USER,
                         &(struct rule_subject){SITE_MALLOC, backtrace, "worker", "/a.cache"});
    backtrace_unref(backtrace);
    frame_unref(frame);
    category_rules_free(rules);
    return 0;
}
