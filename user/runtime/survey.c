#include "runtime/survey.h"

#include <stdlib.h>
#include <string.h>

static const char *keep(struct survey *survey, const char *text)
{
    return text ? g_string_chunk_insert_const(survey->strings, text) : NULL;
}

/* The last number on the NSpid line is the id in the innermost namespace. */
static pid_t read_inner_tid(struct target *target, pid_t tid)
{
    if (target_inner_pid(target) == target_pid(target))
        return tid;
    g_autofree char *path = g_strdup_printf("task/%d/status", tid);
    g_autofree char *status = target_read_proc(target, path);
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

static void add_thread(struct survey *survey, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("task/%d/comm", tid);
    g_autofree char *name = target_read_proc(survey->target, path);
    if (!name || !*name)
        return;
    name[strlen(name) - 1] = '\0';
    struct thread thread = {tid, read_inner_tid(survey->target, tid), keep(survey, name)};
    g_array_append_val(survey->threads, thread);
}

static int compare_threads(const void *a, const void *b)
{
    return ((const struct thread *)a)->tid - ((const struct thread *)b)->tid;
}

struct survey *survey_new(struct target *target, const GArray *mappings,
                          struct residency *residency)
{
    struct survey *survey = g_new(struct survey, 1);
    *survey = (struct survey){
        .target = target,
        .mappings = mappings,
        .residency = residency,
        .threads = g_array_new(FALSE, FALSE, sizeof(struct thread)),
        .labels = g_array_new(FALSE, FALSE, sizeof(struct label)),
        .strings = g_string_chunk_new(1024),
    };
    g_autoptr(GArray) tids = target_threads(target);
    for (guint i = 0; i < tids->len; i++)
        add_thread(survey, g_array_index(tids, pid_t, i));
    g_array_sort(survey->threads, compare_threads);
    return survey;
}

void survey_free(struct survey *survey)
{
    g_array_unref(survey->threads);
    g_array_unref(survey->labels);
    g_string_chunk_free(survey->strings);
    g_free(survey);
}

void survey_label(struct survey *survey, const struct label *label)
{
    struct label copy = *label;
    copy.start = page_floor(label->start);
    copy.end = page_ceiling(label->end);
    copy.category = keep(survey, label->category);
    copy.owner = keep(survey, label->owner);
    copy.runtime = survey->surveyor;
    if (copy.start < copy.end)
        g_array_append_val(survey->labels, copy);
}

void survey_name_thread(struct survey *survey, struct thread *thread, const char *name)
{
    thread->name = keep(survey, name);
}

struct thread *survey_thread(const struct survey *survey, pid_t tid)
{
    struct thread wanted = {.tid = tid};
    guint index;
    if (!g_array_binary_search(survey->threads, &wanted, compare_threads, &index))
        return NULL;
    return &g_array_index(survey->threads, struct thread, index);
}

struct thread *survey_inner_thread(const struct survey *survey, pid_t inner_tid)
{
    struct thread *same = survey_thread(survey, inner_tid);
    if (same && same->inner_tid == inner_tid)
        return same;
    struct thread *threads = (struct thread *)survey->threads->data;
    for (guint i = 0; threads && i < survey->threads->len; i++) {
        if (threads[i].inner_tid == inner_tid)
            return &threads[i];
    }
    return NULL;
}
