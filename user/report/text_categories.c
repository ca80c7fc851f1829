#include "report/text_parts.h"

#include "base/sampling.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

#define BRIEF_ROWS 8
#define NAME_WIDTH 24
#define LEAST_CHANGE (4 * KB)

struct table {
    FILE *out;
    uint64_t scale;
    int width; /* of a column of figures */
    bool has_change, has_swap, marked;
};

void text_write_cell(FILE *out, const char *text, int width)
{
    g_autofree char *shown = text_printable(text ? text : "?");
    int length = (int)g_utf8_strlen(shown, -1);
    if (length > width)
        fprintf(out, "%.*s...", (int)(g_utf8_offset_to_pointer(shown, width - 3) - shown), shown);
    else
        fprintf(out, "%s%*s", shown, width - length, "");
}

static void write_size(struct table *table, uint64_t bytes, bool estimated)
{
    estimated &= bytes > 0;
    table->marked |= estimated;
    g_autofree char *cell =
        g_strconcat(estimated ? ESTIMATE_MARK : "", units_size(bytes, table->scale).text, NULL);
    fprintf(table->out, "%*s", table->width, cell);
}

static void write_row(struct table *table, const struct category *row)
{
    FILE *out = table->out;
    bool changed = (uint64_t)llabs(row->resident_change) >= (table->scale == 1 ? 1 : LEAST_CHANGE);
    text_write_cell(out, row->name, NAME_WIDTH);
    write_size(table, row->usage.resident, row->estimated || row->resident_estimated);
    if (table->has_change)
        fprintf(out, "%*s", table->width,
                changed ? units_change(row->resident_change, table->scale).text : "");
    if (table->has_swap)
        write_size(table, row->usage.swap, row->estimated || row->resident_estimated);
    write_size(table, row->usage.committed, row->estimated);
    write_size(table, row->usage.reserved, row->estimated);
    /* Beside a figure that is mostly mappings, a count of blocks would mislead. */
    if (row->malloc_count && row->malloc_bytes >= row->usage.resident / 2)
        fprintf(out, "   %s%s", units_count_of(row->malloc_count, "block").text,
                sampling_margin_text(row->malloc_bytes, row->malloc_variance).text);
    fputc('\n', out);
}

static void write_details(struct table *table, const GArray *details)
{
    for (guint i = 0; details && i < details->len; i++) {
        const struct category_detail *detail = &g_array_index(details, struct category_detail, i);
        g_autofree char *label = text_printable(detail->label);
        fprintf(table->out, "  %s: ", label);
        if (detail->count || !detail->bytes)
            fprintf(table->out, "%s%s", units_count(detail->count).text, detail->bytes ? ", " : "");
        fprintf(table->out, "%s\n",
                detail->bytes ? units_size(detail->bytes, table->scale).text : "");
    }
}

static void write_common_sizes(struct table *table, const struct heap_summary *heap)
{
    for (int i = 0; i < 3 && heap->common_sizes[i].count; i++)
        fprintf(table->out, "%s %s x %s B",
                i ? "," : "  commonest blocks:", units_count(heap->common_sizes[i].count).text,
                units_count(heap->common_sizes[i].size).text);
    if (heap->common_sizes[0].count)
        fputc('\n', table->out);
}

static void add_to(struct category *sum, const struct category *category)
{
    sum->usage.resident += category->usage.resident;
    sum->usage.swap += category->usage.swap;
    sum->usage.committed += category->usage.committed;
    sum->usage.reserved += category->usage.reserved;
    sum->resident_change += category->resident_change;
    sum->estimated |= category->estimated;
    sum->resident_estimated |= category->resident_estimated;
}

/* Growth counts for more than size, since it is usually what the reader came for. */
static uint64_t interest(const struct category *category)
{
    return category->usage.resident + category->usage.swap + category->malloc_bytes / 16 +
           8 * (uint64_t)MAX(category->resident_change, 0);
}

static int by_interest(const void *left, const void *right)
{
    const struct category *const *a = left, *const *b = right;
    return (interest(*a) < interest(*b)) - (interest(*a) > interest(*b));
}

static void write_heading(const struct table *table)
{
    int width = table->width;
    fprintf(table->out, "%-*s%*s", NAME_WIDTH, "Category", width, "Resident");
    if (table->has_change)
        fprintf(table->out, "%*s", width, "Change");
    if (table->has_swap)
        fprintf(table->out, "%*s", width, "Swap");
    fprintf(table->out, "%*s%*s\n", width, "Committed", width, "Reserved");
}

bool text_write_categories(FILE *out, const struct process_snapshot *process,
                           const struct report_options *options)
{
    struct category total = {.name = "Total"}, rest = {0};
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (guint i = 0; i < process->categories->len; i++) {
        struct category *category = &g_array_index(process->categories, struct category, i);
        add_to(&total, category);
        if (category->usage.reserved || category->usage.resident || category->resident_change)
            g_ptr_array_add(rows, category);
    }
    if (!rows->len)
        return false;
    g_ptr_array_sort(rows, by_interest);

    int widest = (int)strlen(units_size(total.usage.reserved, options->scale).text);
    struct table table = {
        .out = out,
        .scale = options->scale,
        .width = MAX(11, widest + 3),
        .has_change = !process->from_start, /* else it would repeat Resident */
        .has_swap = process->swap_bytes > 0,
    };
    write_heading(&table);
    guint shown = options->top_given || rows->len <= BRIEF_ROWS + 1 ? rows->len : BRIEF_ROWS;
    for (guint i = 0; i < shown; i++) {
        const struct category *row = rows->pdata[i];
        write_row(&table, row);
        if (!options->top_given && row->usage.resident < process->rss_bytes / 4)
            continue;
        write_details(&table, row->details);
        if (strcmp(row->name, CATEGORY_UNTRACED_HEAP) == 0)
            write_common_sizes(&table, &process->heap);
    }

    for (guint i = shown; i < rows->len; i++)
        add_to(&rest, rows->pdata[i]);
    g_autofree char *label = g_strdup_printf("(%u smaller)", rows->len - shown);
    rest.name = label;
    if (shown < rows->len)
        write_row(&table, &rest);

    /* However its parts were guessed, the whole is the kernel's own figure. */
    total.estimated = total.resident_estimated = false;
    total.resident_change = process->rss_change;
    write_row(&table, &total);
    fputc('\n', out);
    return table.marked;
}
