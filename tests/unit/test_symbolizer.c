#include "support/jail.h"
#include "unwind/stack_table.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>

static struct module *copy_sample(const struct jail *jail, const char *name)
{
    g_autofree char *script = g_strdup_printf("cp $SAMPLES/%s .", name);
    jail_run(jail, script);
    return jail_module(jail, name);
}

static struct symbol find(const struct module *module, const char *name)
{
    struct symbol symbol;
    module_find_symbols(module, &name, 1, &symbol);
    assert_int_not_equal(symbol.address, 0);
    return symbol;
}

/* The outermost function at an address; "" for none. */
static void assert_function(const struct jail *jail, struct module *module, uint64_t address,
                            const char *expected)
{
    struct backtrace *backtrace = jail_name(jail, module, address);
    const char *function = backtrace->frames[backtrace->depth - 1]->function;
    assert_string_equal(function ? function : "", expected);
    backtrace_unref(backtrace);
}

static void inlined_functions_are_frames_with_the_lines_of_their_calls(void **state)
{
    struct jail *jail = jail_get(state);
    const char *const libraries[] = {"gcc.so", "clang.so", "dwarf4.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        g_autoptr(Module) module = copy_sample(jail, libraries[i]);
        assert_sample_frames(jail, module, libraries[i]);
    }
    assert_int_equal(waitpid(-1, NULL, WNOHANG), 0); /* no worker is left as a zombie */
}

static void split_dwarf_still_gives_the_function(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "split.so");
    assert_function(jail, module, sample_call("split.so").address, "hidden");
}

static void cxx_frames_have_their_namespaces(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "cxx.so");
    struct sample_call call = sample_call("cxx.so");
    const char *const functions[] = {"shop::add<int>", "shop::Cart::fill",
                                     "sample::{lambda()#1}::operator()"};
    struct backtrace *backtrace = jail_name(jail, module, call.address);
    assert_int_equal(backtrace->depth, 3);
    for (int i = 0; i < 3; i++) {
        assert_string_equal(backtrace->frames[i]->function, functions[i]);
        assert_int_equal(backtrace->frames[i]->line, call.lines[i]);
    }
    backtrace_unref(backtrace);
}

static void a_name_ends_where_its_symbol_does(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "gcc.so");
    uint64_t start = find(module, "short_function").address;
    assert_function(jail, module, start, "short_function");
    assert_function(jail, module, start + 2, "short_function");
    assert_function(jail, module, start + 3, "");
    assert_function(jail, module, UINT64_MAX, "");
    assert_function(jail, module, 0, "");
}

static void the_public_alias_is_shown(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "gcc.so");
    assert_function(jail, module, find(module, "__sample_internal").address, "sample");

    Dl_info libc_info;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc_info));
    g_autoptr(Module) libc =
        module_from_fd(open(libc_info.dli_fname, O_RDONLY | O_CLOEXEC), libc_info.dli_fname, NULL);
    const char *const names[] = {"malloc", "free", "strdup", "fopen", "mmap"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_function(jail, libc, find(libc, names[i]).address + 1, names[i]);
}

static void go_has_names_even_when_stripped(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) whole = copy_sample(jail, "go");
    jail_run(jail, "strip -o stripped go");
    g_autoptr(Module) stripped = jail_module(jail, "stripped");
    const char *const names[] = {"main.cold", "runtime.mallocgc", "runtime.(*mheap).alloc"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct symbol symbol = find(whole, names[i]);
        assert_function(jail, whole, symbol.address, names[i]);
        assert_function(jail, stripped, symbol.address + symbol.size - 1, names[i]);
    }
    struct backtrace *backtrace = jail_name(jail, whole, find(whole, "main.cold").address);
    assert_true(g_str_has_suffix(backtrace->frames[0]->file, "sample.go"));
    assert_int_equal(backtrace->frames[0]->line, 4);
    backtrace_unref(backtrace);
}

static void names_are_remembered_and_outlive_the_file(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "gcc.so");
    assert_sample_frames(jail, module, "gcc.so");
    jail_run(jail, ": > gcc.so");
    assert_sample_frames(jail, module, "gcc.so");
}

static void an_overwritten_file_lends_no_names(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "gcc.so");
    jail_run(jail, "cat $SAMPLES/dwarf4.so > gcc.so");
    assert_sample_function(jail, module, NULL);
}

static void a_touched_file_keeps_its_names(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "gcc.so");
    jail_run(jail, "touch -d yesterday gcc.so");
    assert_sample_frames(jail, module, "gcc.so");
}

static void a_perf_map_is_read_again_as_it_grows(void **state)
{
    struct jail *jail = jail_get(state);
    assert_function(jail, NULL, 0x1008, "");
    g_autofree char *script =
        g_strdup_printf("mkdir tmp; echo '1000 10 first' > tmp/perf-%d.map", jail->pid);
    jail_run(jail, script);
    assert_function(jail, NULL, 0x1008, "first");
    jail_run(jail, "for map in tmp/*; do echo '1008 8 second one' >> $map; done");
    jail_end_process(jail);
    assert_function(jail, NULL, 0x1007, "first");
    assert_function(jail, NULL, 0x1008, "second one");
    jail_run(jail, "touch -d '1 minute ago' tmp/*");
    assert_function(jail, NULL, 0x1008, "");
}

static void a_stack_may_mix_every_kind_of_location(void **state)
{
    struct jail *jail = jail_get(state);
    g_autoptr(Module) module = copy_sample(jail, "gcc.so");
    struct frame *java = frame_new(&(struct frame){.kind = FRAME_JAVA, .function = "A.b"});
    const struct location locations[] = {
        {.kind = FRAME_KERNEL, .address = 8},
        {.kind = FRAME_NATIVE, .module = module, .address = sample_call("gcc.so").address},
        {.kind = FRAME_JAVA, .named = java},
        {.kind = FRAME_NATIVE, .address = 0x5000},
    };
    struct stack_table *table = stack_table_new();
    const struct stack *stack =
        stack_table_intern(table, locations, G_N_ELEMENTS(locations), true, true);
    struct backtrace *named[2];
    symbolizer_name(jail->symbolizer, jail->target,
                    (const struct stack *[]){stack, &(struct stack){0}}, 2, named);
    stack_table_free(table);
    assert_true(named[0]->complete);
    assert_int_equal(named[0]->depth, 6);
    assert_int_equal(named[0]->frames[0]->kind, FRAME_KERNEL);
    assert_null(named[0]->frames[0]->function);
    assert_string_equal(named[0]->frames[3]->function, "hidden");
    assert_ptr_equal(named[0]->frames[4], java);
    assert_int_equal(named[0]->frames[5]->address, 0x5000);
    assert_null(named[0]->frames[5]->module);
    assert_false(named[1]->complete);
    assert_int_equal(named[1]->depth, 0);
    backtrace_unref(named[0]);
    backtrace_unref(named[1]);
    frame_unref(java);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        jail_test(inlined_functions_are_frames_with_the_lines_of_their_calls),
        jail_test(split_dwarf_still_gives_the_function),
        jail_test(cxx_frames_have_their_namespaces),
        jail_test(a_name_ends_where_its_symbol_does),
        jail_test(the_public_alias_is_shown),
        jail_test(go_has_names_even_when_stripped),
        jail_test(names_are_remembered_and_outlive_the_file),
        jail_test(an_overwritten_file_lends_no_names),
        jail_test(a_touched_file_keeps_its_names),
        jail_test(a_perf_map_is_read_again_as_it_grows),
        jail_test(a_stack_may_mix_every_kind_of_location),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
