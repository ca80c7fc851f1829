#include "analysis/leak_check.h"

#include "analysis/suppressions.h"
#include "base/units.h"
#include "snapshot/naming.h"

struct tally {
    uint64_t leaked, suppressed, doubtful;
    uint64_t worst_bytes;
    char worst[256];
};

struct leak_check {
    uint64_t allowed;
    struct suppressions *suppressions;
    struct tally ended;   /* of all snapshots */
    struct tally running; /* of the latest */
};

struct leak_check *leak_check_new(uint64_t allowed_bytes, const char *suppressions, GError **error)
{
    struct leak_check *check = g_new0(struct leak_check, 1);
    check->allowed = allowed_bytes;
    if (suppressions && !(check->suppressions = suppressions_load(suppressions, error)))
        g_clear_pointer(&check, leak_check_free);
    return check;
}

void leak_check_free(struct leak_check *check)
{
    g_clear_pointer(&check->suppressions, suppressions_free);
    g_free(check);
}

static bool counts(const struct process_snapshot *process, const struct site *site)
{
    if (site->kind != SITE_MALLOC)
        return site->verdict == VERDICT_GROWING;
    return process->exited || site->verdict != VERDICT_STEADY;
}

static void add_process(struct leak_check *check, const struct process_snapshot *process)
{
    struct tally *tally = process->exited ? &check->ended : &check->running;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        if (!site->live_bytes || !counts(process, site))
            continue;
        if (check->suppressions && suppressions_match(check->suppressions, site->backtrace)) {
            tally->suppressed += site->live_bytes;
            continue;
        }
        uint64_t sure = site->live_bytes - MIN(site->doubtful_bytes, site->live_bytes);
        tally->leaked += sure;
        tally->doubtful += site->live_bytes - sure;
        if (sure > tally->worst_bytes) {
            g_autofree char *name = site_describe(site);
            g_snprintf(tally->worst, sizeof tally->worst, "%.200s in pid %d", name, process->pid);
            tally->worst_bytes = sure;
        }
    }
}

void leak_check_add(struct leak_check *check, const struct snapshot *snapshot)
{
    check->running = (struct tally){0};
    for (guint i = 0; i < snapshot->processes->len; i++)
        /* No program frees its heap before it calls exec. */
        if (!process_called_exec(snapshot, snapshot->processes->pdata[i]))
            add_process(check, snapshot->processes->pdata[i]);
}

bool leak_check_passes(const struct leak_check *check, char **summary)
{
    const struct tally *ended = &check->ended, *running = &check->running;
    const struct tally *worst = ended->worst_bytes > running->worst_bytes ? ended : running;
    uint64_t leaked = ended->leaked + running->leaked;
    uint64_t suppressed = ended->suppressed + running->suppressed;
    uint64_t doubtful = ended->doubtful + running->doubtful;
    bool passes = leaked <= check->allowed;

    GString *text = g_string_new(NULL);
    g_string_printf(text, "Leak check %s: %s leaked, %s allowed", passes ? "passed" : "failed",
                    units_count_of(leaked, "byte").text, units_count(check->allowed).text);
    if (suppressed)
        g_string_append_printf(text, ", %s suppressed", units_count(suppressed).text);
    if (doubtful)
        g_string_append_printf(text, ", %s not counted because events were lost",
                               units_count(doubtful).text);
    if (!passes)
        g_string_append_printf(text, "; the most, %s, from %s",
                               units_count(worst->worst_bytes).text, worst->worst);
    *summary = g_string_free(g_string_append_c(text, '.'), FALSE);
    return passes;
}
