#include "analysis/leak_check.h"

#include "base/units.h"
#include "snapshot/naming.h"

struct tally {
    uint64_t leaked, suppressed, doubtful;
    uint64_t worst_bytes;
    const struct site *worst;
    pid_t worst_pid;
    unsigned checked, untraced, stepped_down; /* processes */
};

static bool counts(const struct process_snapshot *process, const struct site *site)
{
    if (site->kind != SITE_MALLOC)
        return site->verdict == VERDICT_GROWING;
    return process->exited || site->verdict != VERDICT_STEADY;
}

static void add_process(struct tally *tally, const struct process_snapshot *process,
                        struct suppressions *suppressions)
{
    if (process->level != LEVEL_DETAIL) {
        tally->stepped_down++;
        return;
    }
    if (process_has_calls_traced(process) || process_is_kernel(process))
        tally->checked++;
    else
        tally->untraced++;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        if (!site->live_bytes || !counts(process, site))
            continue;
        if (suppressions && suppressions_match(suppressions, site->backtrace)) {
            tally->suppressed += site->live_bytes;
            continue;
        }
        uint64_t sure = minus_or_zero(site->live_bytes, site->doubtful_bytes);
        tally->leaked += sure;
        tally->doubtful += site->live_bytes - sure;
        if (sure > tally->worst_bytes) {
            tally->worst_bytes = sure;
            tally->worst = site;
            tally->worst_pid = process->pid;
        }
    }
}

enum leak_check leak_check_run(const struct snapshot *snapshot, uint64_t allowed_bytes,
                               struct suppressions *suppressions, char **summary)
{
    struct tally tally = {0};
    for (guint i = 0; i < snapshot->processes->len; i++)
        /* No program frees its heap before it calls exec. */
        if (!process_called_exec(snapshot, snapshot->processes->pdata[i]))
            add_process(&tally, snapshot->processes->pdata[i], suppressions);

    bool passes = tally.leaked <= allowed_bytes;
    if (passes && (tally.stepped_down || !tally.checked)) {
        *summary =
            g_strdup(tally.stepped_down ? "Leaks could not be checked: a process left level detail."
                                        : "Leaks could not be checked: no allocator was traced.");
        return LEAK_CHECK_BLIND;
    }
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Leak check %s: %s leaked, %s allowed", passes ? "passed" : "failed",
                    units_count_of(tally.leaked, "byte").text, units_count(allowed_bytes).text);
    if (tally.suppressed)
        g_string_append_printf(text, ", %s suppressed", units_count(tally.suppressed).text);
    if (tally.doubtful)
        g_string_append_printf(text, ", %s not counted because events were lost",
                               units_count(tally.doubtful).text);
    if (tally.untraced)
        g_string_append_printf(text, ", with no allocator traced in %u of the processes",
                               tally.untraced);
    if (!passes && tally.worst) {
        g_autofree char *name = site_describe(tally.worst);
        g_string_append_printf(text, "; the most, %s, from %s in pid %d",
                               units_count(tally.worst_bytes).text, name, tally.worst_pid);
    }
    *summary = g_string_free(g_string_append_c(text, '.'), FALSE);
    return passes ? LEAK_CHECK_PASSED : LEAK_CHECK_FAILED;
}
