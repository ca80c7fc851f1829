#include "support/jail.h"

#include "target/files.h"

#include <fcntl.h>
#include <unistd.h>

#define COPY "cp $SAMPLES/gcc.so lib.so\n"

static int open_library(const struct jail *jail)
{
    g_autofree char *path = g_build_filename(jail->root, "lib.so", NULL);
    return open(path, O_RDWR | O_CLOEXEC);
}

static void overwrite(const struct jail *jail, uint64_t offset, uint64_t value, size_t size)
{
    autoclose int fd = open_library(jail);
    assert_int_equal(pwrite(fd, &value, size, (off_t)offset), size);
}

/* Where a section's header and its contents are in the file. */
static void locate(const struct jail *jail, const char *name, uint64_t *header, uint64_t *contents)
{
    autoclose int fd = open_library(jail);
    g_autoptr(Elf) elf = elf_file_begin(fd, NULL);
    Elf_Scn *section = elf_file_section(elf, name);
    assert_non_null(section);
    *header = elf64_getehdr(elf)->e_shoff + elf_ndxscn(section) * sizeof(Elf64_Shdr);
    *contents = elf64_getshdr(section)->sh_offset;
}

static void assert_refused(const struct jail *jail, const char *cause)
{
    g_autoptr(GError) error = NULL;
    assert_null(module_from_fd(open_library(jail), "lib.so", &error));
    assert_non_null(strstr(error->message, cause));
}

static void damaged_and_enormous_modules_are_refused(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, "echo text > lib.so");
    assert_refused(jail, "not an ELF file");
    jail_run(jail, COPY "truncate -s 5000 lib.so");
    assert_refused(jail, "table of sections is damaged");
    jail_run(jail, COPY "truncate -s 33G lib.so");
    assert_refused(jail, "larger than 32 GB");
    jail_run(jail, COPY);
    overwrite(jail, offsetof(Elf64_Ehdr, e_shnum), 0, sizeof(Elf64_Half));
    assert_refused(jail, "too many sections");

    const char *const sections[] = {".symtab", ".strtab", ".shstrtab", ".note.gnu.build-id"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        uint64_t header, contents;
        jail_run(jail, COPY "truncate -s 8G lib.so");
        locate(jail, sections[i], &header, &contents);
        overwrite(jail, header + offsetof(Elf64_Shdr, sh_size), 6ULL << 30, sizeof(Elf64_Xword));
        assert_refused(jail, "implausibly large");
    }
}

/* Its DWARF is intact, so only the limit keeps the lines away. */
static void a_compressed_bomb_costs_only_the_lines(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, COPY "objcopy --dump-section .debug_str=text lib.so; truncate -s 20M text\n"
                        "objcopy --update-section .debug_str=text lib.so\n"
                        "objcopy --compress-debug-sections lib.so");
    g_autoptr(Module) module = jail_module(jail, "lib.so");
    assert_sample_function(jail, module, "hidden");
}

static void a_bomb_in_mini_debug_info_is_refused(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, COPY "cp lib.so mini; truncate -s 129M mini; xz -0 mini; strip lib.so\n"
                        "objcopy --add-section .gnu_debugdata=mini.xz lib.so");
    g_autoptr(Module) module = jail_module(jail, "lib.so");
    assert_sample_function(jail, module, NULL);
}

static void damaged_dwarf_leaves_the_symbols_name(void **state)
{
    struct jail *jail = jail_get(state);
    const char *const sections[] = {".debug_info", ".debug_abbrev", ".debug_line"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t round = 0; round < 15; round++) {
        uint64_t header, contents;
        jail_run(jail, COPY);
        locate(jail, sections[round % G_N_ELEMENTS(sections)], &header, &contents);
        for (int i = 0; i < 4; i++)
            overwrite(jail, contents + g_rand_int_range(random, 0, 128), g_rand_int(random), 1);
        g_autoptr(Module) module = jail_module(jail, "lib.so");
        struct backtrace *backtrace = jail_name(jail, module, sample_call("gcc.so").address);
        assert_string_equal(backtrace->frames[backtrace->depth - 1]->function, "hidden");
        backtrace_unref(backtrace);
    }
}

/* libiberty counts through this Rust name's 62^10 lifetimes, and prints nothing meanwhile. */
#define ENDLESS "_RNvMINvC1a1bFGZZZZZZZZZZ_EuEu1c"

static void a_name_that_hangs_the_demangler_is_shown_mangled(void **state)
{
    struct jail *jail = jail_get(state);
    jail_run(jail, COPY "objcopy --redefine-sym hidden=" ENDLESS " lib.so; strip -g lib.so");
    g_autoptr(Module) module = jail_module(jail, "lib.so");
    assert_sample_function(jail, module, ENDLESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        jail_test(damaged_and_enormous_modules_are_refused),
        jail_test(a_compressed_bomb_costs_only_the_lines),
        jail_test(a_bomb_in_mini_debug_info_is_refused),
        jail_test(damaged_dwarf_leaves_the_symbols_name),
        jail_test(a_name_that_hangs_the_demangler_is_shown_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
