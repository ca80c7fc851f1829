/* Finding allocators in real libraries and programs. */
#include "support/probe_points.h"

#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define GLIBC SYSTEM_LIBRARY("libc.so.6")
#define MUSL "/usr/lib/x86_64-linux-musl/libc.so"
#define JEMALLOC SYSTEM_LIBRARY("libjemalloc.so.2")
#define TCMALLOC SYSTEM_LIBRARY("libtcmalloc_minimal.so.4")
#define MIMALLOC SYSTEM_LIBRARY("libmimalloc.so.2")

/* The offsets are those of Debian 12's builds, read with objdump. */
static const struct library {
    const char *path, *name;
    bool fills_module;
    unsigned malloc_offset, size, free_offset;
} libraries[] = {
    {GLIBC, "glibc", false, 0, REGISTER(rdi), 3},
    {MUSL, "musl", false, 0, REGISTER(rdi), 0},
    {JEMALLOC, "jemalloc", true, 7, REGISTER(rdi), 48},
    {TCMALLOC, "tcmalloc", true, 10, REGISTER(rdi), 10},
    {MIMALLOC, "mimalloc", true, 21, REGISTER(rsi), 6},
};

static GPtrArray *only(const char *name, const char *path, const struct allocator_search *search)
{
    GPtrArray *found = allocators_in(path, search);
    assert_int_equal(found->len, 1);
    const struct allocator *allocator = found->pdata[0];
    assert_string_equal(allocator->name, name);
    if (allocator->notes->len > 0)
        fail_msg("%s", (char *)allocator->notes->pdata[0]);
    return found;
}

static void test_libraries(void **state)
{
    (void)state;
    for (const struct library *row = libraries; row < libraries + G_N_ELEMENTS(libraries); row++) {
        g_autoptr(GPtrArray) found = only(row->name, row->path, NULL);
        const struct allocator *allocator = found->pdata[0];
        const struct probe_point *allocate = point_at(allocator, "malloc", row->malloc_offset);
        const struct probe_point *release = point_at(allocator, "free", row->free_offset);
        assert_int_equal(allocator->fills_module, row->fills_module);
        assert_true(allocate && allocate->emulated && allocate->call.has_return_probe);
        assert_int_equal(allocate->call.size, row->size);
        assert_true(release && release->emulated && release->call.kind == CALL_FREE);
    }
}

static void test_every_exit_of_the_libraries_is_found(void **state)
{
    (void)state;
    for (const struct library *row = libraries; row < libraries + G_N_ELEMENTS(libraries); row++) {
        g_autoptr(GPtrArray) found =
            only(row->name, row->path, &(struct allocator_search){.no_return_probes = true});
        const struct allocator *allocator = found->pdata[0];
        assert_non_null(entrance_of(allocator, "malloc"));
        for (unsigned i = 0; i < allocator->points->len; i++)
            assert_false(
                g_array_index(allocator->points, struct probe_point, i).call.has_return_probe);
    }
}

static void check_new(const struct symbol *symbol, void *allocator)
{
    if (!symbol->defined || !g_regex_match_simple("^(_Zn[wa]|tc_new|mi_new)", symbol->name, 0, 0))
        return;
    const struct probe_point *point = entrance_of(allocator, symbol->name);
    assert_false(point && point->call.has_return_probe);
}

static void test_new_has_no_return_probe(void **state)
{
    (void)state;
    static const char *const paths[] = {JEMALLOC, TCMALLOC, MIMALLOC};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GPtrArray) found = allocators_in(paths[i], NULL);
        struct allocator *allocator = found->pdata[0];
        assert_true(entrance_of(allocator, "_Znwm")->emulated);
        module_visit_symbols(allocator->module, check_new, allocator);
    }
}

static void test_stubs_cost_nothing(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) jemalloc = allocators_in(JEMALLOC, NULL);
    assert_null(entrance_of(jemalloc->pdata[0], "_Znam"));
    assert_null(entrance_of(jemalloc->pdata[0], "_ZdlPv"));
    assert_non_null(entrance_of(jemalloc->pdata[0], "_ZdlPvm"));
    g_autoptr(GPtrArray) mimalloc = allocators_in(MIMALLOC, NULL);
    assert_null(entrance_of(mimalloc->pdata[0], "_ZdlPvm"));
}

static void test_prefixed_jemalloc(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) redis = only("jemalloc", ALLOCATOR_FIXTURE("prefixed-je_"), NULL);
    assert_false(((struct allocator *)redis->pdata[0])->fills_module);
    assert_int_equal(entrance_of(redis->pdata[0], "je_xallocx")->call.kind, CALL_RESIZE);

    /* Naming a prefix that we know changes nothing. */
    g_autoptr(GPtrArray) rust = only("jemalloc", ALLOCATOR_FIXTURE("prefixed-_rjem_"),
                                     &(struct allocator_search){.prefix = "_rjem_"});
    assert_int_equal(entrance_of(rust->pdata[0], "_rjem_sdallocx")->call.kind, CALL_FREE);
}

static void test_static_programs(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) musl = only("musl", ALLOCATOR_FIXTURE("odd-musl-static"), NULL);
    g_autoptr(GPtrArray) cgo = only("glibc", ALLOCATOR_FIXTURE("cgo"), NULL);
    assert_true(entrance_of(cgo->pdata[0], "malloc")->call.has_return_probe);

    g_autoptr(GPtrArray) cxx = only("glibc", ALLOCATOR_FIXTURE("operators-static"), NULL);
    static const char *const wrappers[] = {"_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZdlPvm",
                                           "_ZnwmSt11align_val_t"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++)
        assert_null(entrance_of(cxx->pdata[0], wrappers[i]));
}

static void test_unknown_allocators(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) bump = only("libbump.so", ALLOCATOR_FIXTURE("libbump.so"), NULL);
    assert_int_equal(((struct allocator *)bump->pdata[0])->points->len, 2);
    g_autoptr(GPtrArray) named = only("libbump-no-free.so", ALLOCATOR_FIXTURE("libbump-no-free.so"),
                                      &(struct allocator_search){.named_by_user = true});
}

static void test_modules_without_one(void **state)
{
    (void)state;
    static const char *const paths[] = {
        SYSTEM_LIBRARY("ld-linux-x86-64.so.2"), SYSTEM_LIBRARY("libstdc++.so.6"),
        ALLOCATOR_FIXTURE("go"), ALLOCATOR_FIXTURE("libbump-no-free.so"), ALLOCATOR_FIXTURE("odd")};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GPtrArray) found = allocators_in(paths[i], NULL);
        assert_int_equal(found->len, 0);
    }
}

static void test_go_code_is_refused(void **state)
{
    (void)state;
    struct pool_spec pool = {"main.get", "main.put", 1, 1};
    g_autoptr(GPtrArray) found = allocators_in(
        ALLOCATOR_FIXTURE("go"), &(struct allocator_search){.pools = &pool, .pool_count = 1});
    const struct allocator *allocator = found->pdata[0];
    assert_int_equal(allocator->points->len, 0);
    assert_non_null(strstr(allocator->notes->pdata[0], "Go code"));
}

/* Most of the damage falls on the headers, or is dense enough to hit code that we decode. */
static void damage(GRand *random, char *bytes, size_t size)
{
    static const int spans[] = {16, 2048, 32768};
    int span = spans[g_rand_int_range(random, 0, G_N_ELEMENTS(spans))];
    size_t start = g_rand_boolean(random) ? size - span
                                          : (size_t)g_rand_int_range(random, 0, (int)size - span);
    for (int i = 0; i < 4 + span / 64; i++)
        bytes[start + g_rand_int_range(random, 0, span)] = (char)g_rand_int(random);
}

static void test_damaged_files(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree char *whole = NULL;
    size_t size;
    unsigned survivors = 0;
    assert_true(g_file_get_contents(MIMALLOC, &whole, &size, NULL));

    for (int round = 0; round < 100; round++) {
        g_autofree char *bytes = g_memdup2(whole, size);
        damage(random, bytes, size);
        int fd = memfd_create("damaged", MFD_CLOEXEC);
        assert_int_equal(write(fd, bytes, size), size);
        g_autoptr(Module) module = module_from_fd(fd, "damaged", NULL);
        if (!module)
            continue;
        if (round % 10 == 0)
            assert_int_equal(ftruncate(fd, g_rand_int_range(random, 0, (int)size)), 0);
        g_autoptr(GPtrArray) found =
            allocators_find(module, &(struct allocator_search){.no_return_probes = round % 2});
        assert_sound_points(found);
        survivors += found->len;
    }
    assert_true(survivors > 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_libraries),
        cmocka_unit_test(test_every_exit_of_the_libraries_is_found),
        cmocka_unit_test(test_new_has_no_return_probe),
        cmocka_unit_test(test_stubs_cost_nothing),
        cmocka_unit_test(test_prefixed_jemalloc),
        cmocka_unit_test(test_static_programs),
        cmocka_unit_test(test_unknown_allocators),
        cmocka_unit_test(test_modules_without_one),
        cmocka_unit_test(test_go_code_is_refused),
        cmocka_unit_test(test_damaged_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
