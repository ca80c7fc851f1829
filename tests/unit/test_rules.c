#include "analysis/rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static struct category_rules *load(const char *text, gssize size, GError **error)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("rules-XXXXXX", &path, NULL));
    g_file_set_contents_full(path, text, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    struct category_rules *rules = category_rules_load(path, error);
    unlink(path);
    return rules;
}

/* From "function|module function|module", innermost first. */
static struct backtrace *backtrace_of(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    for (char **word = words; *word; word++) {
        char *module = strchr(*word, '|');
        *module++ = '\0';
        enum frame_kind kind = strcmp(module, "kernel") == 0 ? FRAME_KERNEL : FRAME_NATIVE;
        g_ptr_array_add(frames, frame_new(&(struct frame){kind, *word, module, .line = 0}));
    }
    return backtrace_new((struct frame **)frames->pdata, frames->len, true);
}

static const char *match(const struct category_rules *rules, enum rule_source source,
                         enum site_kind kind, const char *stack)
{
    struct backtrace *backtrace = backtrace_of(stack);
    const char *category =
        category_rules_match(rules, source, &(struct rule_subject){kind, backtrace, NULL, NULL});
    backtrace_unref(backtrace);
    return category ? category : "none";
}

static void assert_requester(const struct category_rules *rules, const char *stack,
                             const char *expected)
{
    struct backtrace *backtrace = backtrace_of(stack);
    assert_string_equal(category_rules_requester(rules, backtrace), expected);
    backtrace_unref(backtrace);
}

static void a_file_as_people_type_it(G_GNUC_UNUSED void **state)
{
    static const char *const forms[] = {
        "[Cache]\nfunction = cache_*; evict\n",
        "\xef\xbb\xbf[Cache]\r\nfunction = cache_*; evict\r\n\r\n",
        "[Cache]\rfunction = cache_*; evict",
        "# ours\n\n  [ Cache ]  \n\tFUNCTION=cache_*;evict;\n",
        "; ours\n[Cache] # all of it\nFunction = \"cache_*\"\nfunction = evict # too\n",
        "[Cache]\nfunction\xc2\xa0=\xc2\xa0\xe2\x80\x9c"
        "cache_*\xe2\x80\x9d; 'evict'\n",
        "[Cache]\nfunction = cache_*\n[Other]\nmodule = x\n[Cache]\nfunction = evict\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        struct category_rules *rules = load(forms[i], -1, NULL);
        assert_non_null(rules);
        assert_string_equal(match(rules, RULES_USER, SITE_MALLOC, "f|a cache_put|a"), "Cache");
        assert_string_equal(match(rules, RULES_USER, SITE_MMAP, "evict|a"), "Cache");
        assert_string_equal(match(rules, RULES_USER, SITE_MALLOC, "evicted|a \xf0|a"), "none");
        assert_false(category_rules_need_threads(rules));
        category_rules_free(rules);
    }
}

static void errors_name_the_line(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"function = f\n", ":1: 'function' is in no category"},
        {"[A]\r\n\r\nfunctions = f\r\n", ":3: 'functions' is not a key"},
        {"[A]\nfunction: f\n", ":2: 'function: f' is not"},
        {"[A\n", ":1: '[A' is not a category"},
        {"[A]\nmodule =\n", ":2: 'module' has no value"},
        {"[A]\nmodule = a, b\n", ":2: 'a, b' has a comma"},
        {"\n[A]\n[B]\nmodule = b\n", ":2: [A] matches nothing"},
        {"[A]\nkind = heap\n", ":2: 'heap' is not a kind"},
        {"[A]\nmodule = \xe9\n", ":2: this is not UTF-8"},
        {"[A]\nmodule = *a*a*a*a*a*a*a*a*b\n", ":2: a pattern may have"},
        {"[wrappers]\npath = x\n", ":2: [wrappers] takes only"},
        {"# nothing yet\n", "has no rules"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(load(cases[i][0], -1, &error));
        if (!strstr(error->message, cases[i][1]))
            fail_msg("%s lacks %s", error->message, cases[i][1]);
    }
    g_autoptr(GError) endless = NULL;
    assert_null(category_rules_load("/dev/zero", &endless));
    assert_non_null(strstr(endless->message, "over 1 MB"));
}

static void the_first_category_that_matches_wins(G_GNUC_UNUSED void **state)
{
    struct category_rules *rules = load("[Maps]\nkind = mmap\nmodule = libdb*\n"
                                        "[Direct]\ncaller = libdb*\n"
                                        "[Workers]\nthread = worker-?\nmodule = libdb*\n"
                                        "[Areas]\npath = /data/m\u00b2/*\n",
                                        -1, NULL);
    assert_true(category_rules_need_threads(rules));
    assert_string_equal(match(rules, RULES_USER, SITE_MMAP, "f|libdb.so"), "Maps");
    assert_string_equal(match(rules, RULES_USER, SITE_PAGES, "k|kernel f|libdb.so"), "Direct");
    assert_string_equal(match(rules, RULES_USER, SITE_MALLOC, "g|app f|libdb.so"), "Workers");
    struct rule_subject worker = {.thread_name = "worker-3"};
    assert_string_equal(category_rules_match(rules, RULES_USER, &worker), "Workers");
    struct rule_subject file = {.path = "/data/m\u00b2/a"};
    assert_string_equal(category_rules_match(rules, RULES_USER, &file), "Areas");
    category_rules_free(rules);
}

static void wrappers_are_looked_through(G_GNUC_UNUSED void **state)
{
    struct category_rules *rules = load("[Wrappers]\nmodule = libpool.so\n", -1, NULL);
    assert_requester(rules, "strdup|libc.so.6 f|libz.so.1 main|app", "libz.so.1");
    assert_requester(rules, "k|kernel x|libstdc++.so.6 get|libpool.so main|app", "app");
    assert_requester(rules, "__rdl_alloc|libstd-1a2b.so f|libplugin.so", "libplugin.so");
    assert_requester(rules, "f|ld-linux-x86-64.so.2 g|libc.so.6", "ld-linux-x86-64.so.2");
    const char *loader = "k|kernel m|ld-linux-x86-64.so.2 main|app";
    assert_string_equal(match(rules, RULES_BUILT_IN, SITE_MMAP, loader), "Executables");
    assert_string_equal(match(rules, RULES_BUILT_IN, SITE_MALLOC, loader), "none");
    const char *constructor = "mmap|libc.so.6 init|libx.so call_init|ld-linux-x86-64.so.2";
    assert_string_equal(match(rules, RULES_BUILT_IN, SITE_MMAP, constructor), "none");
    category_rules_free(rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_as_people_type_it),
        cmocka_unit_test(errors_name_the_line),
        cmocka_unit_test(the_first_category_that_matches_wins),
        cmocka_unit_test(wrappers_are_looked_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
