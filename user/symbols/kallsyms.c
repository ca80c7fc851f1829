#include "symbols/kallsyms.h"

#include "symbols/aliases.h"
#include "symbols/lines.h"

/* The file gives no sizes: a function reaches to the next symbol, or this far at most. */
enum {
    MAX_FUNCTION_BYTES = 64 << 10
};

/* A system call's own function is innermost only when hooked, and is then named by the site. */
static const char *const tracing_prefixes[] = {
    "bpf_prog_",       "__bpf_prog_",   "bpf_trace_run",   "__bpf_trace_", "__traceiter_",
    "bpf_trampoline_", "bpf_get_stack", "__bpf_get_stack", "perf_trace_",  "trace_call_bpf",
    "trace_syscall_",  "__x64_sys_",    "__arm64_sys_",
};

struct nearest {
    uint64_t address;
    char *function; /* NULL if the symbol is not one */
    char *module;
};

struct search {
    struct addresses addresses;
    struct nearest *nearest; /* the last symbol between each address and the one before it */
};

static bool is_function(char type, const char *name)
{
    return strchr("tTwW", type) && !g_str_equal(name, "_etext") && !g_str_equal(name, "_einittext");
}

/* A line is ADDRESS TYPE NAME, then perhaps a tab and [MODULE]. They come in no order. */
static bool match_line(char *line, void *context)
{
    struct search *search = context;
    uint64_t address = strtoull(line, &line, 16);
    size_t index = addresses_from(search->addresses, address);
    /* The kernel shows every address as 0 to those who may not know them. */
    if (address == 0 || index == search->addresses.count || strnlen(line, 4) < 4)
        return true;
    struct nearest *nearest = &search->nearest[index];
    if (address < nearest->address)
        return true;
    char *name = line + 3, *module = strstr(name, "\t[");
    if (module)
        *module = '\0';
    bool function = is_function(line[1], name);
    if (address == nearest->address && nearest->function &&
        !(function && alias_is_plainer(name, nearest->function)))
        return true;
    g_free(nearest->function);
    g_free(nearest->module);
    *nearest = (struct nearest){
        .address = address,
        .function = function ? g_strdup(name) : NULL,
        .module = module ? g_strndup(module + 2, strcspn(module + 2, "]")) : NULL,
    };
    return true;
}

void kallsyms_name(int fd, struct addresses addresses, struct frame **frames)
{
    g_autofree struct nearest *nearest = g_new0(struct nearest, addresses.count);
    lines_visit(fd, UINT64_MAX, match_line, &(struct search){addresses, nearest});
    const struct nearest *symbol = nearest;
    for (size_t i = 0; i < addresses.count; i++) {
        if (nearest[i].address)
            symbol = &nearest[i];
        struct frame frame = {
            .kind = FRAME_KERNEL, .module = "kernel", .address = addresses.values[i]};
        if (symbol->function && frame.address - symbol->address < MAX_FUNCTION_BYTES) {
            alias_drop_clone_suffix(symbol->function);
            frame.function = symbol->function;
            frame.module = symbol->module ? symbol->module : frame.module;
        }
        frames[i] = frame_new(&frame);
    }
    for (size_t i = 0; i < addresses.count; i++) {
        g_free(nearest[i].function);
        g_free(nearest[i].module);
    }
}

static bool is_tracing(const char *function)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tracing_prefixes); i++)
        if (g_str_has_prefix(function, tracing_prefixes[i]))
            return true;
    return false;
}

size_t kallsyms_count_tracing_frames(struct frame *const *frames, size_t depth)
{
    size_t count = 0;
    /* BPF programs have no names when net.core.bpf_jit_kallsyms is off, so look past those. */
    for (size_t i = 0; i < depth && frames[i]->kind == FRAME_KERNEL; i++) {
        if (frames[i]->function && !is_tracing(frames[i]->function))
            break;
        if (frames[i]->function)
            count = i + 1;
    }
    return count;
}
