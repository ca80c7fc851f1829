#include "support/jail.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

static void a_loaded_library_is_shared_and_placed(void **state G_GNUC_UNUSED)
{
    void *handle = dlopen(SAMPLES "/gcc.so", RTLD_NOW);
    uint64_t loaded = (uint64_t)dlsym(handle, "sample"), bias;
    g_autoptr(Target) self = target_open(getpid(), NULL);
    g_autoptr(GArray) mappings = maps_read(self, NULL);
    const struct mapping *code = maps_find(mappings, loaded);
    struct module_cache *cache = module_cache_new();
    g_autoptr(Module) module = module_open(cache, self, code, NULL);
    g_autoptr(Module) again = module_open(cache, self, code - 1, NULL);
    g_autoptr(Module) vdso =
        module_open(cache, self, maps_find(mappings, getauxval(AT_SYSINFO_EHDR)), NULL);
    module_cache_free(cache);
    assert_ptr_equal(module, again);
    assert_string_equal(module_name(module), "libsample.so.1");
    assert_string_equal(module_name(vdso), "linux-vdso.so.1");
    assert_false(module_is_go(module));

    struct symbol found[2];
    module_find_symbols(module, (const char *[]){"sample", "absent"}, 2, found);
    assert_true(module_bias(module, code, &bias));
    assert_int_equal(found[0].address + bias, loaded);
    assert_int_equal(found[1].address, 0);
    uint64_t offset;
    assert_true(module_file_offset(module, found[0].address, &offset));
    assert_int_equal(offset, loaded - code->start + code->offset);
    dlclose(handle);
}

static void a_mapping_that_is_gone_opens_by_path_if_the_inode_is_the_same(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, "cp $SAMPLES/gcc.so lib.so");
    g_autofree char *path = g_build_filename(jail->root, "lib.so", NULL);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    struct mapping gone = {.start = 0x1000, .end = 0x2000, .inode = status.st_ino, .path = path};
    struct module_cache *cache = module_cache_new();
    g_autoptr(Module) first = module_open(cache, jail->target, &gone, NULL);
    assert_true(module_is_unchanged(first));

    jail_run(jail, "cat $SAMPLES/cxx.so > lib.so");
    g_autoptr(Module) rewritten = module_open(cache, jail->target, &gone, NULL);
    assert_false(module_is_unchanged(first));
    assert_string_equal(module_name(rewritten), "lib.so");

    jail_run(jail, "cp lib.so new; mv new lib.so");
    g_autoptr(GError) error = NULL;
    assert_null(module_open(cache, jail->target, &gone, &error));
    assert_non_null(strstr(error->message, "another file has taken its place"));
    module_cache_free(cache);
}

static void go_is_known_even_when_stripped(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, "strip -o go $SAMPLES/go");
    g_autoptr(Module) module = jail_module(jail, "go");
    assert_true(module_is_go(module));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_library_is_shared_and_placed),
        jail_test(a_mapping_that_is_gone_opens_by_path_if_the_inode_is_the_same),
        jail_test(go_is_known_even_when_stripped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
