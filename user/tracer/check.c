#include "tracer/check.h"

#include "base/text.h"
#include "probe/trial.h"
#include "tracer/registry.h"

#include <sys/mman.h>
#include <sys/utsname.h>

enum outcome {
    OUTCOME_OK,
    OUTCOME_LIMITED,
    OUTCOME_FAILED,
};

struct check {
    bool failed;
};

static G_GNUC_PRINTF(4, 5) void find(struct check *check, enum outcome outcome, const char *subject,
                                     const char *format, ...)
{
    static const char *const words[] = {"ok", "limited", "FAILED"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *finding = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = text_printable(finding);
    printf("%-8s %-15s %s\n", words[outcome], subject, shown);
    check->failed |= outcome == OUTCOME_FAILED;
}

static void check_uprobes(struct check *check, struct probes *probes, struct trial *trial)
{
    g_autoptr(GError) error = NULL;
    if (!trial_run(probes, trial, &error)) {
        find(check, OUTCOME_FAILED, "uprobes", "%s", error->message);
        return;
    }
    find(check, OUTCOME_OK, "uprobes", "%.0f ns a trap, through %s", trial->trap_ns[TRAP_EMULATED],
         probes_features(probes).multi_links ? "multi links" : "perf events");
    if (trial->returns_pass_seccomp)
        find(check, OUTCOME_OK, "return probes", "safe under a seccomp filter");
    else
        find(check, OUTCOME_LIMITED, "return probes",
             "they would kill a process under seccomp, so slower probes take their place; "
             "Linux 6.12.14 has the fix");
}

static void check_kernel(struct check *check, const struct config *config, struct trial *trial)
{
    g_autoptr(GError) error = NULL;
    struct probe_options options = {.ring_size = config->ring_size};
    struct probes *probes = probes_load(&options, &error);
    if (!probes) {
        find(check, OUTCOME_FAILED, "BPF", "%s", error->message);
        return;
    }
    struct utsname system;
    uname(&system);
    find(check, OUTCOME_OK, "BPF", "Linux %s has BTF and accepts the probes", system.release);
    if (probes_features(probes).function_hooks)
        find(check, OUTCOME_OK, "mapping calls", "hooked directly");
    else
        find(check, OUTCOME_LIMITED, "mapping calls",
             "the kernel refuses fentry programs, so every system call on the host passes a "
             "tracepoint while nmt-bpf runs");
    if (probes_hook_faults(probes, true, &error))
        find(check, OUTCOME_OK, "page faults", "--level minimal is available");
    else
        find(check, OUTCOME_FAILED, "page faults", "%s", error->message);
    check_uprobes(check, probes, trial);
    probes_free(probes);
}

/* Returns how many allocators can be probed. */
static unsigned check_module(struct check *check, const char *subject, struct module *module,
                             const struct registry_entry *entry)
{
    for (guint i = 0; i < entry->allocators->len; i++) {
        const struct allocator *allocator = entry->allocators->pdata[i];
        guint stepped = 0;
        for (guint j = 0; j < allocator->points->len; j++)
            stepped += !g_array_index(allocator->points, struct probe_point, j).emulated;
        find(check, OUTCOME_OK, subject, "%s in %s: %u probes, %u of them single-stepped",
             allocator->name, module_path(module), allocator->points->len, stepped);
        for (guint j = 0; j < allocator->notes->len; j++)
            find(check, OUTCOME_LIMITED, subject, "%s", (const char *)allocator->notes->pdata[j]);
    }
    return entry->points->len > 0;
}

static void check_process(struct check *check, struct registry *registry, pid_t pid)
{
    g_autofree char *subject = g_strdup_printf("pid %d", pid);
    g_autoptr(GError) error = NULL;
    g_autoptr(Target) target = target_open(pid, &error);
    g_autoptr(GArray) mappings = target ? maps_read(target, &error) : NULL;
    if (!mappings) {
        find(check, OUTCOME_FAILED, subject, "%s", error->message);
        return;
    }
    unsigned found = 0;
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)module_unref, NULL);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!(mapping->protection & PROT_EXEC) || !mapping->inode || mapping->shared)
            continue;
        struct module *module = registry_open(registry, target, mapping, &error);
        if (!module)
            find(check, OUTCOME_LIMITED, subject, "%s", error->message);
        else if (g_hash_table_add(seen, module))
            found += check_module(check, subject, module, registry_describe(registry, module));
        g_clear_error(&error);
    }
    if (!found)
        find(check, OUTCOME_LIMITED, subject,
             "no allocator found; use --level minimal, or name its functions with -O, "
             "--symbols-prefix or --pool");
}

int check_run(const struct config *config)
{
    struct check check = {false};
    struct trial trial = {.returns_pass_seccomp = true};
    check_kernel(&check, config, &trial);
    struct registry *registry = registry_new(config, trial.returns_pass_seccomp);
    for (guint i = 0; i < config->pids->len; i++)
        check_process(&check, registry, g_array_index(config->pids, pid_t, i));
    registry_free(registry);
    return check.failed ? ERROR_FAILED : 0;
}
