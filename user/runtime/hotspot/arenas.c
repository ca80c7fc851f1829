#include "runtime/hotspot/arenas.h"

#define MAX_ARENAS (1 << 18) /* a thread has two */
#define MAX_CHUNKS (1 << 20) /* read at a time: 32 GB of them */
/* An arena that is changing fails its check too, so one failure does not mean that it is gone. */
#define MAX_FAILURES 3

/* Words of an Arena, whose first byte is its owner's tag. */
static const struct layout {
    uint8_t first_chunk, size;
} layouts[] = {
    {1, 5}, /* until JDK 21 */
    {2, 1},
};
#define ARENA_WORDS 6

struct arenas {
    GMutex lock;
    GHashTable *failures; /* by the address of each known arena */
    GHashTable *chunks;   /* struct chunk, by address */
};

struct arenas *arenas_new(void)
{
    struct arenas *arenas = g_new0(struct arenas, 1);
    g_mutex_init(&arenas->lock);
    arenas->failures = g_hash_table_new(NULL, NULL);
    arenas->chunks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return arenas;
}

void arenas_free(struct arenas *arenas)
{
    g_hash_table_unref(arenas->chunks);
    g_hash_table_unref(arenas->failures);
    g_mutex_clear(&arenas->lock);
    g_free(arenas);
}

void arenas_notice(struct arenas *arenas, uint64_t address)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&arenas->lock);
    if (g_hash_table_size(arenas->failures) < MAX_ARENAS)
        g_hash_table_insert(arenas->failures, GSIZE_TO_POINTER(address), NULL);
}

/* A layout is right, and the arena alive, if the lengths of its chunks add up to its size. */
static bool read_chunks(const struct vm *vm, const uint64_t *arena, const struct layout *layout,
                        GArray *chunks, size_t *budget)
{
    uint64_t left = arena[layout->size], address = arena[layout->first_chunk];
    g_array_set_size(chunks, 0);
    while (address && *budget) {
        struct {
            uint64_t next, length;
        } head;
        --*budget;
        if (!target_read_memory(vm->target, address, &head, sizeof(head)) || !head.length ||
            head.length > left)
            return false;
        struct chunk chunk = {address, head.length, .tag = arena[0], .first = !chunks->len};
        g_array_append_val(chunks, chunk);
        left -= head.length;
        address = head.next;
    }
    return chunks->len && !address && !left;
}

static bool read_arena(struct arenas *arenas, const struct vm *vm, struct survey *survey,
                       uint64_t address, size_t *budget)
{
    uint64_t arena[ARENA_WORDS];
    if (!residency_read(survey->residency, address, arena, sizeof(arena)) ||
        (uint8_t)arena[0] >= vm->tag_names->len)
        return false;
    g_autoptr(GArray) chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
    size_t layout = 0;
    while (!read_chunks(vm, arena, &layouts[layout], chunks, budget))
        if (++layout == G_N_ELEMENTS(layouts))
            return false;
    for (guint i = 0; i < chunks->len; i++) {
        struct chunk *chunk = g_memdup2(&g_array_index(chunks, struct chunk, i), sizeof(*chunk));
        chunk->weight =
            residency_weigh(survey->residency, chunk->address, chunk->address + chunk->length);
        g_hash_table_insert(arenas->chunks, GSIZE_TO_POINTER(chunk->address), chunk);
    }
    return true;
}

static void count_failure(struct arenas *arenas, void *arena, bool failed)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&arenas->lock);
    gsize failures =
        failed ? GPOINTER_TO_SIZE(g_hash_table_lookup(arenas->failures, arena)) + 1 : 0;
    if (failures < MAX_FAILURES)
        g_hash_table_insert(arenas->failures, arena, GSIZE_TO_POINTER(failures));
    else
        g_hash_table_remove(arenas->failures, arena);
}

void arenas_read(struct arenas *arenas, const struct vm *vm, struct survey *survey)
{
    guint count;
    size_t budget = MAX_CHUNKS;
    g_mutex_lock(&arenas->lock);
    g_autofree void **known = g_hash_table_get_keys_as_array(arenas->failures, &count);
    g_mutex_unlock(&arenas->lock);

    g_hash_table_remove_all(arenas->chunks);
    for (guint i = 0; i < count; i++)
        count_failure(arenas, known[i],
                      !read_arena(arenas, vm, survey, GPOINTER_TO_SIZE(known[i]), &budget));
}

const struct chunk *arenas_find_chunk(const struct arenas *arenas, uint64_t address)
{
    return g_hash_table_lookup(arenas->chunks, GSIZE_TO_POINTER(address));
}
