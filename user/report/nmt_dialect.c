/* How jcmd's layout differs between JDKs. */
#include "report/nmt_parts.h"

#include <stdlib.h>
#include <string.h>

#define JVM_PREFIX "HotSpot "
#define DEFAULT_JDK 21

/* Newest first. */
static const struct nmt_dialect dialects[] = {
    {.since = 25, .tag_word = "tag", .gap = "", .splits_total = true, .tags_every_malloc = true},
    {.since = 17, .tag_word = "type", .gap = " ", .splits_total = true},
    {.since = 0, .tag_word = "type", .gap = " "},
};

/* Every JDK lists the categories that it has in this order. */
static const char *const order[] = {
    "Java Heap",
    "Class",
    "Thread",
    "Code",
    "GC",
    "GCCardSet",
    "Compiler",
    "JVMCI",
    "Internal",
    "Other",
    "Symbol",
    "Native Memory Tracking",
    "Shared class space",
    "Arena Chunk",
    "Test",
    "Tracing",
    "Logging",
    "Statistics",
    "Arguments",
    "Module",
    "Synchronizer",
    "Safepoint",
    "Synchronization",
    "Serviceability",
    "Metaspace",
    "String Deduplication",
    "Object Monitors",
};

static unsigned long jdk_of(const struct process_snapshot *process)
{
    return process->runtime && g_str_has_prefix(process->runtime, JVM_PREFIX)
               ? strtoul(process->runtime + strlen(JVM_PREFIX), NULL, 10)
               : 0;
}

const struct nmt_dialect *nmt_dialect_of(const struct process_snapshot *process)
{
    unsigned long jdk = jdk_of(process) ?: DEFAULT_JDK;
    const struct nmt_dialect *dialect = dialects;
    while (dialect->since > jdk)
        dialect++;
    return dialect;
}

static int place_of(const struct category_pair *pair)
{
    size_t place = 0;
    while (place < G_N_ELEMENTS(order) && strcmp(order[place], pair->now.name) != 0)
        place++;
    return (int)place;
}

static int compare_places(const void *a, const void *b)
{
    return place_of(a) - place_of(b);
}

/* The sort is stable, so our own categories stay in order of size. */
void nmt_order_categories(const struct process_snapshot *process, GArray *pairs)
{
    if (jdk_of(process))
        g_array_sort(pairs, compare_places);
}
