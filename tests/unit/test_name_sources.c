#include "symbols/aliases.h"
#include "symbols/kallsyms.h"
#include "symbols/perf_map.h"
#include "symbols/reader/demangle.h"
#include "target/files.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

typedef void name_source(int fd, struct addresses addresses, struct frame **frames);

/* Compares the frames, as "function/module" between spaces. Returns how many are the tracer's. */
static size_t assert_names(name_source *source, const char *text, struct addresses addresses,
                           const char *expected)
{
    autoclose int fd = memfd_create("names", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
    g_autofree struct frame **frames = g_new(struct frame *, addresses.count);
    source(fd, addresses, frames);
    size_t tracing = kallsyms_count_tracing_frames(frames, addresses.count);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < addresses.count; i++) {
        g_string_append(names, frames[i]->function ? frames[i]->function : "?");
        if (frames[i]->module)
            g_string_append_printf(names, "/%s", frames[i]->module);
        g_string_append_c(names, ' ');
        frame_unref(frames[i]);
    }
    assert_string_equal(g_strchomp(names->str), expected);
    return tracing;
}

#define AT(...) \
    ((struct addresses){(uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__}))})

static void kernel_functions_end_at_the_next_symbol(void **state G_GNUC_UNUSED)
{
    assert_names(kallsyms_name,
                 "9000 t xfs_mmap\t[xfs]\n1000 T _stext\n1000 T startup\n1100 t do_brk.isra.0\n"
                 "1200 T _etext\n1300 D jiffies\n",
                 AT(0xfff, 0x1000, 0x10ff, 0x1100, 0x1200, 0x1300, 0x9010, 0x900000),
                 "?/kernel startup/kernel startup/kernel do_brk/kernel ?/kernel ?/kernel "
                 "xfs_mmap/xfs ?/kernel");
    assert_names(kallsyms_name, "0000 T hidden\n", AT(0x10), "?/kernel");
}

static void only_the_innermost_tracing_frames_are_counted(void **state G_GNUC_UNUSED)
{
    assert_int_equal(assert_names(kallsyms_name,
                                  "10 T bpf_trace_run2\n20 T do_mmap\n30 T bpf_prog_load\n",
                                  AT(1, 0x10, 0x20, 0x30),
                                  "?/kernel bpf_trace_run2/kernel do_mmap/kernel "
                                  "bpf_prog_load/kernel"),
                     2);
}

static void perf_maps_are_read_as_compilers_write_them(void **state G_GNUC_UNUSED)
{
    g_autofree char *endless = g_strnfill(200000, '1');
    g_autofree char *text = g_strconcat("\xef\xbb\xbf"
                                        "0x00A0 0x10 old\r\n\nnonsense\n",
                                        endless,
                                        " 1 long\na8\t4 new\nffffffffffffffff ff wraps\n"
                                        "c0 10 still being writ",
                                        NULL);
    assert_names(perf_map_name, text, AT(1, 0xa0, 0xa8, 0xac, 0xb0, 0xc0), "? old new old ? ?");
}

static void names_lose_their_mangling_and_clone_suffixes(void **state G_GNUC_UNUSED)
{
    static const char *const names[][2] = {
        {"_Znwm", "operator new"},
        {"_ZN4shop4Cart4fillEi.cold", "shop::Cart::fill"},
        {"_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE.llvm.77",
         "alloc::raw_vec::finish_grow"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"grow.part.0.constprop.1", "grow"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"_Z", "_Z"},
        {"f", "f"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = g_strdup(names[i][0]);
        alias_drop_clone_suffix(name);
        g_autofree char *plain = demangle(name);
        assert_string_equal(plain ? plain : name, names[i][1]);
    }
}

static void a_name_that_doubles_thirty_times_is_cut(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) name = g_string_new("_Z1fI1aIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTU"; *last; last++)
        g_string_append_printf(name, "S0_IS%c_S%c_E", *last, *last);
    g_autofree char *plain = demangle(g_string_append(name, "Evv")->str);
    assert_true(g_str_has_prefix(plain, "f<a<int, int>, a<a<int, int>, a<int, int> >"));
    assert_true(g_str_has_suffix(plain, "..."));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_functions_end_at_the_next_symbol),
        cmocka_unit_test(only_the_innermost_tracing_frames_are_counted),
        cmocka_unit_test(perf_maps_are_read_as_compilers_write_them),
        cmocka_unit_test(names_lose_their_mangling_and_clone_suffixes),
        cmocka_unit_test(a_name_that_doubles_thirty_times_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
