/* Rules that are read from a function's way out, against those that the compiler wrote down. */
#include "allocators/code.h"
#include "unwind/cfi.h"
#include "unwind/epilogue.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>

#include <cmocka.h>

struct score {
    struct module *module;
    unsigned asked, answered, wrong;
};

static bool agrees(union rule found, union rule written)
{
    return found.kind == written.kind && found.offset == written.offset &&
           found.fp_slot == written.fp_slot && found.bx_slot == written.bx_slot;
}

static void check_calls(const struct symbol *symbol, void *context)
{
    struct score *score = context;
    struct code *code = code_of(score->module);
    for (const struct instruction *at = symbol->function ? code_at(code, symbol->address) : NULL;
         at && at->address < symbol->address + symbol->size; at = code_at(code, at->next)) {
        union rule found, written = cfi_rule(score->module, at->next - 1);
        if (at->flow != FLOW_CALL || written.kind != RULE_SP)
            continue;
        score->asked++;
        if (!epilogue_rule(score->module, at->next - 1, &found))
            continue;
        score->answered++;
        score->wrong += !agrees(found, written);
    }
}

static void test_every_call_in_the_c_library(void **state G_GNUC_UNUSED)
{
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &library));
    g_autoptr(Module) module =
        module_from_fd(open(library.dli_fname, O_RDONLY), library.dli_fname, NULL);
    struct score score = {.module = module};
    module_visit_symbols(module, check_calls, &score);
    print_message("%u calls, %u answered, %u wrong\n", score.asked, score.answered, score.wrong);
    if (!code_at(code_of(module), (uint64_t)((char *)library.dli_saddr - (char *)library.dli_fbase))
             ->stack.known)
        skip(); /* this architecture keeps frame pointers instead */
    assert_true(score.asked > 1000);
    assert_true(score.answered > score.asked * 0.7);
    assert_int_equal(score.wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_call_in_the_c_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
