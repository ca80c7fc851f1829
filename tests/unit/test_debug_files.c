#include "support/jail.h"

#define SPLIT                                               \
    "mkdir -p opt/.debug usr/lib/debug/opt\n"               \
    "objcopy --only-keep-debug $SAMPLES/gcc.so lib.debug\n" \
    "strip -o opt/lib.so $SAMPLES/gcc.so\n"
#define LINK "objcopy --add-gnu-debuglink=lib.debug opt/lib.so\n"
#define DROP_ID "objcopy -R .note.gnu.build-id opt/lib.so\n"
/* dwz moves what two files have in common, such as the names of inlined functions, to a third. */
#define DWZ(name) "cp lib.debug twin; dwz -m common -M " name " lib.debug twin\n"

static void assert_found(void **state, const char *script)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, script);
    g_autoptr(Module) module = jail_module(jail, "opt/lib.so");
    assert_sample_frames(jail, module, "gcc.so");
}

static void assert_only_function(void **state, const char *script, const char *function)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, script);
    g_autoptr(Module) module = jail_module(jail, "opt/lib.so");
    assert_sample_function(jail, module, function);
}

static void a_stripped_function_has_no_name(void **state)
{
    assert_only_function(state, SPLIT, NULL);
}

static void by_build_id(void **state)
{
    assert_found(state, SPLIT "mv lib.debug $(by_id lib.debug)");
}

static void by_build_id_after_the_exit(void **state)
{
    jail_end_process(jail_get(state));
    by_build_id(state);
}

static void through_an_absolute_link_inside_the_root(void **state)
{
    assert_found(state, SPLIT "ln -s /lib.debug $(by_id lib.debug)");
}

static void by_debuglink_in_each_place(void **state)
{
    assert_found(state, SPLIT LINK "mv lib.debug opt");
    assert_found(state, "mv opt/lib.debug opt/.debug");
    assert_found(state, "mv opt/.debug/lib.debug usr/lib/debug/opt");
}

static void by_checksum_without_a_build_id(void **state)
{
    assert_found(state, SPLIT DROP_ID LINK "mv lib.debug opt");
    assert_only_function(state, "echo >> opt/lib.debug", NULL);
}

static void another_builds_debug_file_is_ignored(void **state)
{
    assert_only_function(state,
                         SPLIT LINK "cp $SAMPLES/dwarf4.so opt/lib.debug\n"
                                    "cp $SAMPLES/dwarf4.so $(by_id lib.debug)",
                         NULL);
}

static void with_a_dwz_file_by_name(void **state)
{
    assert_found(state, SPLIT DWZ("/common") "mv lib.debug $(by_id lib.debug)");
}

static void with_a_dwz_file_by_relative_name(void **state)
{
    assert_found(state, SPLIT DWZ("../common") LINK "mv lib.debug opt");
}

static void with_a_dwz_file_by_build_id(void **state)
{
    assert_found(state, SPLIT DWZ("/gone") LINK "mv lib.debug opt; mv common $(by_id common)");
}

/* Left alone, libdw would open that path among our own files. */
static void a_dwz_file_outside_the_root_is_not_used(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, SPLIT DWZ("$PWD/common") LINK "mv lib.debug opt; chmod 755 .");
    g_autoptr(Module) module = jail_module(jail, "opt/lib.so");
    struct backtrace *backtrace = jail_name(jail, module, sample_call("gcc.so").address);
    assert_int_equal(backtrace->depth, 3);
    assert_null(backtrace->frames[0]->function);
    assert_string_equal(backtrace->frames[2]->function, "hidden");
    backtrace_unref(backtrace);
}

static void links_do_not_lead_out_of_the_root(void **state)
{
    assert_only_function(state,
                         SPLIT LINK "ln -s $SAMPLES/gcc.so $(by_id lib.debug)\n"
                                    "ln -s ../../../../../../..$SAMPLES/gcc.so opt/lib.debug",
                         NULL);
}

static void a_fifo_is_passed_over(void **state)
{
    assert_found(state, SPLIT LINK "mkfifo $(by_id lib.debug) opt/lib.debug\n"
                                   "mv lib.debug opt/.debug");
}

static void mini_debug_info(void **state)
{
    assert_only_function(state,
                         SPLIT "strip -K hidden -o mini lib.debug; xz mini\n"
                               "objcopy --add-section .gnu_debugdata=mini.xz opt/lib.so",
                         "hidden");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        jail_test(a_stripped_function_has_no_name),
        jail_test(by_build_id),
        jail_test(by_build_id_after_the_exit),
        jail_test(through_an_absolute_link_inside_the_root),
        jail_test(by_debuglink_in_each_place),
        jail_test(by_checksum_without_a_build_id),
        jail_test(another_builds_debug_file_is_ignored),
        jail_test(with_a_dwz_file_by_name),
        jail_test(with_a_dwz_file_by_relative_name),
        jail_test(with_a_dwz_file_by_build_id),
        jail_test(a_dwz_file_outside_the_root_is_not_used),
        jail_test(links_do_not_lead_out_of_the_root),
        jail_test(a_fifo_is_passed_over),
        jail_test(mini_debug_info),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
