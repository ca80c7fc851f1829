/* The sampler's arithmetic and its set of addresses, and the seccomp filters that we run. */
#include "base/sampling.h"
#include "inject/seccomp.h"
#include "sampler/address_set.h"
#include "sampler/weight.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static void test_weighted_bytes_agree_with_the_ledgers(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        uint64_t mean = 1 + (g_rand_int(random) >> g_rand_int_range(random, 2, 32));
        uint64_t size = 1 + ((uint64_t)g_rand_int(random) << 8 >> g_rand_int_range(random, 0, 40));
        double expected = (double)size * sampling_weight(size, mean);
        assert_true(ABS((double)weighted_bytes(size, mean) - expected) <= 1 + expected / 1e5);
    }
}

static void test_the_set_holds_what_was_added_and_nothing_else(G_GNUC_UNUSED void **state)
{
    static struct address_set set;
    static const uint64_t strides[] = {16, 48, 4096, 1 << 20, (1 << 21) + 4096};
    enum {
        COUNT = 60000,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(strides); i++) {
        uint64_t first = 0x7f0000000010, stride = strides[i];
        for (uint64_t k = 0; k < COUNT; k++)
            assert_true(address_set_add(&set, first + k * stride));
        assert_false(address_set_remove(&set, 0));
        for (uint64_t k = 0; k < COUNT; k++) {
            assert_false(address_set_remove(&set, first + k * stride + 8));
            assert_true(address_set_may_hold(&set, first + k * stride));
            assert_true(address_set_remove(&set, first + k * stride));
            assert_false(address_set_remove(&set, first + k * stride));
        }
        for (size_t k = 0; k < sizeof set.filter; k++)
            assert_int_equal(set.filter[k], 0);
    }
}

static void test_a_full_set_refuses_and_loses_nothing(G_GNUC_UNUSED void **state)
{
    static struct address_set set;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint64_t i = 1, address = 0x550000000000; i <= 700000; i++) {
        address += 16UL * g_rand_int_range(random, 1, 65536);
        if (address_set_add(&set, address))
            g_array_append_val(added, address);
        if (i == 100000)
            assert_in_range(added->len, 99990, 100000);
    }
    assert_in_range(added->len, 400000, 560000);
    for (guint i = 0; i < added->len; i++)
        assert_true(address_set_remove(&set, g_array_index(added, uint64_t, i)));
}

static struct sock_filter random_instruction(GRand *random, unsigned room)
{
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR};
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    uint32_t k = g_rand_int(random), source = g_rand_boolean(random) ? BPF_X : BPF_K;
    const struct sock_filter choices[] = {
        BPF_STMT(BPF_ALU | operations[k % 6] | source, k),
        BPF_STMT(BPF_ALU | (k & 64 ? BPF_LSH : BPF_RSH), k % 8),
        BPF_STMT(BPF_ALU | BPF_DIV, 1 + k % 8),
        BPF_STMT(BPF_ALU | BPF_NEG, 0),
        BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args) + k % 4 * 4),
        BPF_STMT((k & 1 ? BPF_LD : BPF_LDX) | (k & 2 ? BPF_IMM : BPF_LEN), k),
        BPF_STMT((k & 1 ? BPF_LD : BPF_LDX) | BPF_MEM, 0),
        BPF_STMT(k & 1 ? BPF_ST : BPF_STX, 0),
        BPF_STMT(BPF_MISC | (k & 1 ? BPF_TAX : BPF_TXA), 0),
        BPF_STMT(BPF_JMP | BPF_JA, k % room % 2),
        BPF_JUMP(BPF_JMP | tests[k % 4] | source, k, k / 4 % room % 3, k / 64 % room % 3),
    };
    return choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))];
}

/* Each filter computes the errno of getppid, which the kernel then tells. */
static void test_random_filters_run_as_in_the_kernel(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 100; round++) {
        struct sock_filter filter[20] = {BPF_STMT(BPF_LD | BPF_ABS, 0),
                                         BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
                                         BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
                                         BPF_STMT(BPF_ST, 0),
                                         [17] = BPF_STMT(BPF_ALU | BPF_AND, 127),
                                         BPF_STMT(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO | 128),
                                         BPF_STMT(BPF_RET | BPF_A, 0)};
        for (unsigned at = 4; at < 17; at++)
            filter[at] = random_instruction(random, 17 - at);
        struct seccomp_data data = {SYS_getppid, .args = {g_rand_int(random) * GOLDEN_RATIO,
                                                          g_rand_int(random) * GOLDEN_RATIO}};
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){20, filter});
            syscall(SYS_getppid, data.args[0], data.args[1]);
            _exit(errno);
        }
        int status;
        waitpid(child, &status, 0);
        assert_int_equal(seccomp_run(filter, 20, &data), SECCOMP_RET_ERRNO | WEXITSTATUS(status));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_weighted_bytes_agree_with_the_ledgers),
        cmocka_unit_test(test_the_set_holds_what_was_added_and_nothing_else),
        cmocka_unit_test(test_a_full_set_refuses_and_loses_nothing),
        cmocka_unit_test(test_random_filters_run_as_in_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
