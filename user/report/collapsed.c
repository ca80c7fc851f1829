/* One line for each stack, outermost frame first, then its weight: what flamegraph.pl and
 * speedscope read. A difference has two weights, before and after, as difffolded.pl writes. */
#include "report/format.h"
#include "report/profile.h"

#include <inttypes.h>
#include <string.h>

struct line {
    uint64_t before, after;
    char stack[];
};

struct collapser {
    const struct report_options *options;
    bool name_processes;
    GHashTable *labels;   /* struct frame -> its label */
    GHashTable *by_stack; /* text -> struct line */
    GPtrArray *lines;
};

/* The format has no escapes, and a semicolon would start another frame. */
static char *without_separators(char *label)
{
    return g_strdelimit(label, ";", ':');
}

static const char *label_of(struct collapser *collapser, const struct frame *frame)
{
    static const char *const suffixes[] = {
        [FRAME_NATIVE] = "",
        [FRAME_KERNEL] = "_[k]",
        [FRAME_JIT] = "_[j]",
        [FRAME_JAVA] = "_[j]",
    };
    char *label = g_hash_table_lookup(collapser->labels, frame);
    if (!label) {
        g_autofree char *name = profile_frame_name(frame);
        label = without_separators(g_strconcat(name, suffixes[frame->kind], NULL));
        g_hash_table_insert(collapser->labels, (void *)frame, label);
    }
    return label;
}

static struct line *line_of(struct collapser *collapser, const struct process_snapshot *process,
                            const struct site *site)
{
    g_autoptr(GString) stack = g_string_new(NULL);
    g_autoptr(GPtrArray) roots =
        profile_roots(process, site, collapser->name_processes, collapser->options);
    for (guint i = 0; i < roots->len; i++)
        g_string_append_c(g_string_append(stack, without_separators(roots->pdata[i])), ';');
    for (uint32_t i = profile_depth(process, site); i-- > 0;)
        g_string_append_c(g_string_append(stack, label_of(collapser, site->backtrace->frames[i])),
                          ';');
    g_string_truncate(stack, stack->len - 1);

    struct line *line = g_hash_table_lookup(collapser->by_stack, stack->str);
    if (!line) {
        line = g_malloc0(sizeof *line + stack->len + 1);
        memcpy(line->stack, stack->str, stack->len);
        g_hash_table_insert(collapser->by_stack, line->stack, line);
        g_ptr_array_add(collapser->lines, line);
    }
    return line;
}

static void add_snapshot(struct collapser *collapser, const struct snapshot *snapshot, bool before)
{
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        for (guint j = 0; j < process->sites->len; j++) {
            const struct site *site = &g_array_index(process->sites, struct site, j);
            uint64_t weight = profile_weight(site, collapser->options);
            if (weight == 0)
                continue;
            struct line *line = line_of(collapser, process, site);
            *(before ? &line->before : &line->after) += weight;
        }
    }
}

void collapsed_write(FILE *out, const struct snapshot *snapshot,
                     const struct report_options *options)
{
    g_autoptr(GHashTable) labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_stack = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    struct collapser collapser = {options, profile_has_many_processes(snapshot, options), labels,
                                  by_stack, lines};
    add_snapshot(&collapser, snapshot, false);
    if (options->baseline)
        add_snapshot(&collapser, options->baseline, true);

    for (guint i = 0; i < lines->len; i++) {
        const struct line *line = lines->pdata[i];
        fputs(line->stack, out);
        if (options->baseline)
            fprintf(out, " %" PRIu64, line->before);
        fprintf(out, " %" PRIu64 "\n", line->after);
    }
}
