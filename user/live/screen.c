#include "live/screen.h"

#include "base/text.h"
#include "base/units.h"
#include "report/remarks.h"
#include "snapshot/naming.h"
#include "snapshot/scope_snapshot.h"

#include <curses.h>
#include <string.h>
#include <wchar.h>

#define GROWING COLOR_PAIR(1)
#define HEADING COLOR_PAIR(2)
#define FIGURE_WIDTH 11
#define VERDICT_WIDTH 21

static const struct {
    const char *title;
    int needs; /* columns of the terminal, unless the sites are sorted by it */
} site_columns[COLUMN_COUNT] = {
    [COLUMN_RESIDENT] = {"Resident", 0},
    [COLUMN_CHANGE] = {"Change", 45},
    [COLUMN_LIVE] = {"Live", 90},
    [COLUMN_BLOCKS] = {"Blocks", 105},
    [COLUMN_ALLOCATED] = {"Allocated", 120},
    [COLUMN_VERDICT] = {"Verdict", 64},
};

void screen_prepare(void)
{
    curs_set(0);
    if (start_color() == ERR || use_default_colors() == ERR)
        return;
    init_pair(PAIR_NUMBER(GROWING), COLOR_RED, -1);
    init_pair(PAIR_NUMBER(HEADING), COLOR_BLACK, COLOR_CYAN);
}

/* Adds untrusted text at the cursor, as far as the line goes, and never wraps. */
static G_GNUC_PRINTF(2, 3) void put(attr_t attributes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = text_printable(raw);
    attrset(attributes);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        wchar_t character = (wchar_t)g_utf8_get_char(at);
        if (wcwidth(character) < 0)
            character = L'?';
        if (getcurx(stdscr) + wcwidth(character) >= COLS)
            break;
        addnwstr(&character, 1);
    }
}

/* Returns false below the last line that content may use. */
static bool start_line(int *line, attr_t attributes)
{
    if (*line >= LINES - 1)
        return false;
    mvhline(*line, 0, ' ' | attributes, COLS);
    (*line)++;
    return true;
}

static void put_figure(attr_t attributes, bool estimated, const char *text)
{
    put(attributes, "%*s%s", MAX(1, FIGURE_WIDTH - (int)strlen(text)),
        estimated && *text ? "~" : "", text);
}

static void put_change(const struct view *view, attr_t attributes, bool estimated, int64_t change)
{
    put_figure(attributes, estimated, change ? units_change(change, view->scale).text : "");
}

/* Wraps it, over an eighth of the screen at most. */
static void draw_sentence(const char *sentence, int *line)
{
    g_autofree char *text = text_printable(sentence);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int last = *line + MAX(1, LINES / 8);
    for (char **word = words; *word; word++) {
        bool fits = word != words && getcurx(stdscr) + g_utf8_strlen(*word, -1) + 1 < COLS;
        if (!fits && (*line == last || !start_line(line, A_NORMAL)))
            return;
        put(A_NORMAL, "%s%s", fits ? " " : "", *word);
    }
}

static void draw_title(const struct view *view, int *line)
{
    const struct process_snapshot *process = view->process;
    g_autofree char *identity = remark_on_identity(process);
    g_autofree char *quality = remark_on_quality(process);
    const char *end = remark_on_end(view->snapshot, process);
    if (!start_line(line, A_NORMAL))
        return;
    put(A_BOLD, "%s   RSS %s", identity, units_size(process->rss_bytes, view->scale).text);
    put(A_NORMAL, "   %s%swatched %s", end ? end : "", end ? ", " : "",
        units_time(process->watched_seconds).text);
    if (process->conclusion)
        draw_sentence(process->conclusion, line);
    if (start_line(line, A_NORMAL))
        put(A_DIM, "%s", quality);
    for (guint i = 0; i < MIN(process->notes->len, (guint)LINES / 12); i++)
        if (start_line(line, A_NORMAL))
            put(A_DIM, "Note: %s", (const char *)process->notes->pdata[i]);
    if (view->baseline && start_line(line, A_NORMAL))
        put(A_BOLD, "Changes count from the baseline at %s",
            units_time(view->baseline->elapsed_seconds).text);
    (*line)++;
}

static void draw_categories(const struct view *view, int *line)
{
    guint room = (guint)MAX(0, (LINES - *line) / 2 - 3), count = view->categories->len;
    guint shown = count <= room + 1 ? count : room;
    if (room == 0 || !start_line(line, HEADING))
        return;
    put(HEADING, "   Resident     Change  Committed   Reserved  Category");
    uint64_t rest = 0;
    for (guint i = 0; i < count; i++) {
        const struct category_row *row = &g_array_index(view->categories, struct category_row, i);
        const struct category *category = row->category;
        if (i >= shown || !start_line(line, A_NORMAL)) {
            rest += category->usage.resident;
            continue;
        }
        bool estimated = category->estimated || category->resident_estimated;
        put_figure(A_NORMAL, estimated, units_size(category->usage.resident, view->scale).text);
        put_change(view, A_NORMAL, estimated, row->change);
        put_figure(A_NORMAL, category->estimated,
                   units_size(category->usage.committed, view->scale).text);
        put_figure(A_NORMAL, category->estimated,
                   units_size(category->usage.reserved, view->scale).text);
        put(A_NORMAL, "  %s", category->name);
    }
    if (shown < count && start_line(line, A_NORMAL)) {
        put_figure(A_DIM, false, units_size(rest, view->scale).text);
        put(A_DIM, "%*s  (%u more)", 3 * FIGURE_WIDTH, "", count - shown);
    }
    (*line)++;
}

static bool column_is_shown(const struct view *view, enum column column)
{
    return column == view->sorted_by || COLS >= site_columns[column].needs;
}

static void draw_site_heading(const struct view *view, int *line)
{
    if (!start_line(line, HEADING))
        return;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        bool sorted = column == view->sorted_by;
        attr_t attributes = sorted ? A_REVERSE : HEADING;
        const char *mark = !sorted ? "" : view->rising ? " ^" : " v";
        g_autofree char *title = g_strconcat(site_columns[column].title, mark, NULL);
        if (column_is_shown(view, column) && column == COLUMN_VERDICT)
            put(attributes, "  %-*s", VERDICT_WIDTH - 2, title);
        else if (column_is_shown(view, column))
            put(attributes, "%*s", FIGURE_WIDTH, title);
    }
    put(HEADING, "  Site");
}

static void put_site_cell(const struct view *view, const struct site_row *row, enum column column,
                          attr_t attributes)
{
    const struct site *site = row->site;
    uint64_t figure = (uint64_t)row->figures[column];
    if (column == COLUMN_VERDICT && site->verdict == VERDICT_GROWING)
        put(attributes | GROWING, "  growing %-*s", VERDICT_WIDTH - 10,
            units_rate(site->growth_bytes_per_second).text);
    else if (column == COLUMN_VERDICT)
        put(attributes, "  %-*s", VERDICT_WIDTH - 2, verdict_name(site->verdict));
    else if (column == COLUMN_CHANGE)
        put_change(view, attributes, site->estimated, row->figures[column]);
    else
        put_figure(
            attributes, site->estimated,
            (column == COLUMN_BLOCKS ? units_count(figure) : units_size(figure, view->scale)).text);
}

static void draw_site(const struct view *view, int index, int *line)
{
    const struct site_row *row = &g_array_index(view->sites, struct site_row, index);
    attr_t attributes = index == view->selected ? A_REVERSE : A_NORMAL;
    if (!start_line(line, attributes))
        return;
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (column_is_shown(view, column))
            put_site_cell(view, row, column, attributes);
    g_autofree char *origin = site_describe(row->site);
    put(attributes, "  %s", origin);
    if (row->site->thread_name)
        put(attributes, " [%s tid=%d]", row->site->thread_name, row->site->tid);
}

static void draw_sites(const struct view *view, int *line)
{
    draw_site_heading(view, line);
    int room = MAX(1, LINES - 1 - *line), first = view->selected / room * room;
    for (int i = first; i < MIN(first + room, (int)view->sites->len); i++)
        draw_site(view, i, line);
}

static void draw_stack(const struct view *view, int *line)
{
    const struct site *site = g_array_index(view->sites, struct site_row, view->selected).site;
    draw_site_heading(view, line);
    draw_site(view, view->selected, line);
    if (start_line(line, A_NORMAL))
        put(A_DIM, "  %s in %s; %s live of %s; peak %s", site_kind_name(site->kind), site->category,
            units_count(site->live_count).text,
            units_count_of(site->total_count, site_noun(site)).text,
            units_size(site->peak_bytes, view->scale).text);
    (*line)++;
    for (uint32_t i = (uint32_t)view->first_frame;
         i < site->backtrace->depth && start_line(line, A_NORMAL); i++) {
        const struct frame *frame = site->backtrace->frames[i];
        g_autofree char *text = frame_describe(frame);
        put(frame_is_plumbing(frame) ? A_DIM : A_NORMAL, "%5u  %s", i, text);
    }
    if (!site->backtrace->complete && start_line(line, A_NORMAL))
        put(A_DIM, "       (stack may be incomplete)");
}

static void draw_keys(const struct view *view)
{
    bool many = view->process && view->snapshot->processes->len > 1;
    const char *const keys[][2] = {
        {"q", "quit"},
        {"Enter", view->stack_open ? "back" : "stack"},
        {"s", "sort"},
        {"r", "reverse"},
        {"b", "baseline"},
        {"c", view->baseline ? "clear it" : NULL},
        {"Tab", many ? "process" : NULL},
    };
    move(LINES - 1, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!keys[i][1])
            continue;
        put(A_BOLD, "%s", keys[i][0]);
        put(A_NORMAL, " %s  ", keys[i][1]);
    }
}

void screen_draw(const struct view *view)
{
    int line = 0;
    erase();
    const struct scope_snapshot *scope = view->snapshot ? view->snapshot->scope : NULL;
    if (!view->process && scope && scope->hunting) {
        put(A_NORMAL, "No suspect is being traced in %s; watching %s.", scope->title,
            units_count(scope->watched->len).text);
    } else if (!view->process) {
        put(A_NORMAL, "No process is being traced.");
    } else if (view->stack_open) {
        draw_title(view, &line);
        draw_stack(view, &line);
    } else {
        draw_title(view, &line);
        draw_categories(view, &line);
        draw_sites(view, &line);
    }
    draw_keys(view);
    refresh();
}
