#include "inject/seccomp.h"

#include <string.h>
#include <sys/ptrace.h>

static bool calculate(unsigned operation, uint32_t *a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return *a += operand, true;
    case BPF_SUB:
        return *a -= operand, true;
    case BPF_MUL:
        return *a *= operand, true;
    case BPF_DIV:
        return operand && (*a /= operand, true);
    case BPF_OR:
        return *a |= operand, true;
    case BPF_AND:
        return *a &= operand, true;
    case BPF_XOR:
        return *a ^= operand, true;
    case BPF_LSH:
        return *a <<= operand % 32, true;
    case BPF_RSH:
        return *a >>= operand % 32, true;
    case BPF_NEG:
        return *a = -*a, true;
    default:
        return false;
    }
}

static uint32_t jump_distance(struct sock_filter instruction, uint32_t a, uint32_t operand)
{
    unsigned test = BPF_OP(instruction.code);
    bool holds = test == BPF_JEQ   ? a == operand
                 : test == BPF_JGT ? a > operand
                 : test == BPF_JGE ? a >= operand
                                   : (a & operand) != 0;
    return test == BPF_JA ? instruction.k : holds ? instruction.jt : instruction.jf;
}

static uint32_t load(struct sock_filter instruction, const uint32_t *memory,
                     const struct seccomp_data *data)
{
    uint32_t words[sizeof *data / sizeof(uint32_t)];
    memcpy(words, data, sizeof words);
    unsigned mode = BPF_MODE(instruction.code);
    return mode == BPF_ABS   ? words[instruction.k / sizeof *words % G_N_ELEMENTS(words)]
           : mode == BPF_MEM ? memory[instruction.k % BPF_MEMWORDS]
           : mode == BPF_LEN ? sizeof *data
                             : instruction.k;
}

uint32_t seccomp_run(const struct sock_filter *filter, size_t length,
                     const struct seccomp_data *data)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < length; at++) {
        struct sock_filter instruction = filter[at];
        unsigned class = BPF_CLASS(instruction.code);
        uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? x : instruction.k;
        if (class == BPF_RET)
            return BPF_RVAL(instruction.code) == BPF_A ? a : instruction.k;
        if (class == BPF_LD || class == BPF_LDX)
            *(class == BPF_LD ? &a : &x) = load(instruction, memory, data);
        else if (class == BPF_ST || class == BPF_STX)
            memory[instruction.k % BPF_MEMWORDS] = class == BPF_ST ? a : x;
        else if (class == BPF_JMP)
            at += jump_distance(instruction, a, operand);
        else if (instruction.code == (BPF_MISC | BPF_TAX))
            x = a;
        else if (instruction.code == (BPF_MISC | BPF_TXA))
            a = x;
        else if (!calculate(BPF_OP(instruction.code), &a, operand))
            break;
    }
    return SECCOMP_RET_KILL_THREAD;
}

bool seccomp_allows(pid_t thread, const struct system_call *call, uint64_t pc)
{
    struct seccomp_data data = {(int)call->number, machine_get()->audit_arch, pc, {0}};
    memcpy(data.args, call->arguments, sizeof data.args);
    struct sock_filter filter[BPF_MAXINSNS];
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, filter);
        if (length < 0)
            return errno == ENOENT && index > 0;
        uint32_t action = seccomp_run(filter, length, &data) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
}
