#include "analysis/leak_check.h"

#include "base/units.h"
#include "snapshot/naming.h"

struct leak_tally {
    struct suppressions *suppressions;
    GHashTable *exited_pids;
    uint64_t leaked, suppressed, doubtful;
    uint64_t worst_bytes;
    char *worst; /* the site, or NULL */
    pid_t worst_pid;
    unsigned checked, untraced, stepped_down; /* processes */
};

struct leak_tally *leak_tally_new(struct suppressions *suppressions)
{
    struct leak_tally *tally = g_new0(struct leak_tally, 1);
    tally->suppressions = suppressions;
    tally->exited_pids = g_hash_table_new(NULL, NULL);
    return tally;
}

void leak_tally_free(struct leak_tally *tally)
{
    g_hash_table_unref(tally->exited_pids);
    g_free(tally->worst);
    g_free(tally);
}

static bool counts(const struct process_snapshot *process, const struct site *site)
{
    if (site->kind != SITE_MALLOC)
        return site->verdict == VERDICT_GROWING;
    return process->exited || site->verdict != VERDICT_STEADY;
}

static void add_process(struct leak_tally *tally, const struct process_snapshot *process)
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
        if (tally->suppressions && suppressions_match(tally->suppressions, site->backtrace)) {
            tally->suppressed += site->live_bytes;
            continue;
        }
        uint64_t sure = minus_or_zero(site->live_bytes, site->doubtful_bytes);
        tally->leaked += sure;
        tally->doubtful += site->live_bytes - sure;
        if (sure > tally->worst_bytes) {
            tally->worst_bytes = sure;
            g_free(tally->worst);
            tally->worst = site_describe(site);
            tally->worst_pid = process->pid;
        }
    }
}

void leak_tally_add_exited(struct leak_tally *tally, const struct process_snapshot *process)
{
    g_hash_table_add(tally->exited_pids, GINT_TO_POINTER(process->pid));
    add_process(tally, process);
}

enum leak_check leak_tally_finish(struct leak_tally *tally, const struct snapshot *last,
                                  uint64_t allowed_bytes, char **summary)
{
    for (guint i = 0; i < last->processes->len; i++) {
        const struct process_snapshot *process = last->processes->pdata[i];
        bool is_counted = process->exited &&
                          g_hash_table_contains(tally->exited_pids, GINT_TO_POINTER(process->pid));
        /* No program frees its heap before it calls exec. */
        if (!is_counted && !process_called_exec(last, process))
            add_process(tally, process);
    }

    bool passes = tally->leaked <= allowed_bytes;
    if (passes && (tally->stepped_down || !tally->checked)) {
        *summary = g_strdup(tally->stepped_down
                                ? "Leaks could not be checked: a process left level detail."
                                : "Leaks could not be checked: no allocator was traced.");
        return LEAK_CHECK_BLIND;
    }
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Leak check %s: %s leaked, %s allowed", passes ? "passed" : "failed",
                    units_count_of(tally->leaked, "byte").text, units_count(allowed_bytes).text);
    if (tally->suppressed)
        g_string_append_printf(text, ", %s suppressed", units_count(tally->suppressed).text);
    if (tally->doubtful)
        g_string_append_printf(text, ", %s not counted because events were lost",
                               units_count(tally->doubtful).text);
    if (tally->untraced)
        g_string_append_printf(text, ", with no allocator traced in %u of the processes",
                               tally->untraced);
    if (!passes && tally->worst)
        g_string_append_printf(text, "; the most, %s, from %s in pid %d",
                               units_count(tally->worst_bytes).text, tally->worst,
                               tally->worst_pid);
    *summary = g_string_free(g_string_append_c(text, '.'), FALSE);
    return passes ? LEAK_CHECK_PASSED : LEAK_CHECK_FAILED;
}
