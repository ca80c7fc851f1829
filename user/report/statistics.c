#include "report/statistics.h"

#include "base/units.h"

#include <inttypes.h>

#define DEPTH_CLASSES 10 /* 0, 1, 2-3, 4-7, and so on */

static void write_share(FILE *out, const char *label, uint64_t part, uint64_t whole)
{
    fprintf(out, "\t%s: %" PRIu64 " (%.2f%%)\n", label, part,
            whole ? 100.0 * (double)part / (double)whole : 0);
}

static void write_sites(FILE *out, const GArray *sites)
{
    uint64_t empty = 0, cut = 0, depths[DEPTH_CLASSES] = {0};
    for (guint i = 0; i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        uint32_t depth = site->backtrace->depth;
        empty += site->live_count == 0;
        cut += !site->backtrace->complete;
        depths[depth ? MIN(g_bit_storage(depth), DEPTH_CLASSES - 1) : 0]++;
    }
    fprintf(out, "Allocation site table:\n\tTotal entries: %u\n", sites->len);
    write_share(out, "Empty entries (nothing live)", empty, sites->len);
    write_share(out, "Entries with a cut stack", cut, sites->len);

    fputs("\nCall stack depth distribution:\n", out);
    for (unsigned i = 0; i < DEPTH_CLASSES; i++) {
        unsigned least = (1U << i) / 2;
        if (i < 2)
            fprintf(out, "\t%u: ", least);
        else if (i < DEPTH_CLASSES - 1)
            fprintf(out, "\t%u-%u: ", least, 2 * least - 1);
        else
            fprintf(out, "\t%u or more: ", least);
        fprintf(out, "%" PRIu64 "\n", depths[i]);
    }
}

static void write_counters(FILE *out, const struct tracing_statistics *counters, uint64_t scale)
{
    uint64_t stacks = counters->stacks_walked + counters->stacks_missed + counters->stacks_dropped;
    fprintf(out, "\nBlock table:\n\tSlots: %" PRIu64 "\n", counters->block_slots);
    write_share(out, "Live blocks (load)", counters->blocks, counters->block_slots);
    fprintf(out, "\tLedger memory: %s\n", units_size(counters->ledger_bytes, scale).text);

    fprintf(out, "\nUnwinding:\n\tRules learned: %" PRIu64 "\n", counters->rules);
    write_share(out, "Hits (walked in the kernel)", counters->stacks_walked, stacks);
    write_share(out, "Misses (finished in user space)", counters->stacks_missed, stacks);
    write_share(out, "Dropped (no room for a copy)", counters->stacks_dropped, stacks);

    fprintf(out, "\nEvents:\n\tReceived: %" PRIu64 "\n", counters->events);
    write_share(out, "Lost", counters->lost_events, counters->events + counters->lost_events);
    fprintf(out, "\tFrees of blocks not seen allocated: %" PRIu64 "\n", counters->unknown_frees);
    fprintf(out, "\tBlocks whose free was missed: %" PRIu64 "\n\n", counters->missed_frees);
}

void statistics_write(FILE *out, const struct snapshot *snapshot,
                      const struct report_options *options)
{
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        fprintf(out, "%d:\nNative Memory Tracking Statistics:\nState: %s\n\n", process->pid,
                level_name(process->level));
        write_sites(out, process->sites);
        write_counters(out, &process->statistics, options->scale);
    }
    fprintf(out, "Tracer's own resident memory: %s\n",
            units_size(snapshot->tracer_rss_bytes, options->scale).text);
}
