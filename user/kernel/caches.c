#include "kernel/caches.h"

#include "analysis/categories.h"
#include "base/units.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static bool serves_kmalloc(const char *name)
{
    return strstr(name, "kmalloc-") || g_str_has_prefix(name, "msg_msg-") ||
           g_str_has_prefix(name, "memdup_user-");
}

const char *cache_name(enum kernel_allocator allocator, const char *name, uint64_t size)
{
    char text[CACHE_NAME_SIZE];
    if (allocator == KERNEL_PAGES)
        g_strlcpy(text, CATEGORY_KERNEL_PAGES, sizeof text);
    else if (allocator == KERNEL_PER_CPU)
        g_strlcpy(text, CATEGORY_PER_CPU, sizeof text);
    else if (allocator == KERNEL_SLAB_CACHE && !serves_kmalloc(name))
        g_strlcpy(text, name, sizeof text);
    else if (size > 2 * (uint64_t)getpagesize())
        g_strlcpy(text, CATEGORY_LARGE_KMALLOC, sizeof text);
    else if (size % KB)
        g_snprintf(text, sizeof text, "kmalloc-%" PRIu64, size);
    else
        g_snprintf(text, sizeof text, "kmalloc-%" PRIu64 "k", size / KB);
    return g_intern_string(text);
}

GHashTable *caches_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

enum column {
    COLUMN_USED,
    COLUMN_OBJECTS,
    COLUMN_OBJECT_SIZE,
    COLUMN_OBJECTS_PER_SLAB,
    COLUMN_PAGES_PER_SLAB,
    COLUMNS,
};

static void add_line(GHashTable *caches, char *line, bool is_first_reading)
{
    uint64_t figures[COLUMNS];
    char *rest = strchr(line, ' ');
    if (!rest)
        return;
    *rest++ = '\0';
    for (int i = 0; i < COLUMNS; i++)
        figures[i] = g_ascii_strtoull(rest, &rest, 10);
    /* The headings have no figures. */
    if (!figures[COLUMN_OBJECTS_PER_SLAB])
        return;

    const char *name = cache_name(KERNEL_SLAB_CACHE, line, figures[COLUMN_OBJECT_SIZE]);
    struct cache *cache = g_hash_table_lookup(caches, name);
    if (!cache) {
        cache = g_new0(struct cache, 1);
        cache->least_used_bytes = is_first_reading ? UINT64_MAX : 0;
        g_hash_table_insert(caches, (char *)name, cache);
    }
    cache->slab_bytes += figures[COLUMN_OBJECTS] / figures[COLUMN_OBJECTS_PER_SLAB] *
                         figures[COLUMN_PAGES_PER_SLAB] * getpagesize();
    cache->used_bytes += figures[COLUMN_USED] * figures[COLUMN_OBJECT_SIZE];
    cache->objects += figures[COLUMN_USED];
}

static void empty(void *name G_GNUC_UNUSED, void *value, void *context G_GNUC_UNUSED)
{
    struct cache *cache = value;
    *cache = (struct cache){.least_used_bytes = cache->least_used_bytes};
}

static void note_least(void *name G_GNUC_UNUSED, void *value, void *context G_GNUC_UNUSED)
{
    struct cache *cache = value;
    cache->least_used_bytes = MIN(cache->least_used_bytes, cache->used_bytes);
}

void caches_update(GHashTable *caches, const char *slabinfo)
{
    bool is_first_reading = g_hash_table_size(caches) == 0;
    g_hash_table_foreach(caches, empty, NULL);
    g_auto(GStrv) lines = g_strsplit(slabinfo, "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(caches, *line, is_first_reading);
    g_hash_table_foreach(caches, note_least, NULL);
}

uint64_t cache_shortfall(const struct cache *cache, uint64_t live_bytes, uint64_t tolerance)
{
    uint64_t shortfall = minus_or_zero(live_bytes, cache->used_bytes - cache->least_used_bytes);
    return shortfall > tolerance ? shortfall : 0;
}

bool cache_is_reclaimable(const char *name)
{
    g_autofree char *path = g_strdup_printf("/sys/kernel/slab/%s/reclaim_account", name);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && *text == '1';
}
