#include "tracer/code_tracker.h"

#include "runtime/runtime.h"

#include <string.h>
#include <sys/mman.h>

/* Searches of /proc for unknown addresses take at most one part in this many of the thread. */
#define SEARCH_PACE 20
/* Each keeps a file open. The largest programs load a few thousand libraries. */
#define MAX_PARTS 16384

static void list_allocators(struct code_tracker *tracker, const struct registry_entry *entry)
{
    GPtrArray *listed = tracker->image->allocators;
    for (guint i = 0; i < entry->allocators->len && listed->len <= UINT8_MAX; i++) {
        struct allocator *allocator = entry->allocators->pdata[i];
        if (g_ptr_array_find(listed, allocator, NULL))
            continue;
        tracker->allocator_index[registry_allocator_id(tracker->registry, allocator->name)] =
            (uint8_t)listed->len;
        g_ptr_array_add(listed, allocator);
    }
}

/* A library that is loaded again takes its old part, so a loop of dlopen and dlclose adds none. */
static struct part *find_part(const struct image *image, const struct loaded_module *loaded)
{
    struct part *reusable = NULL;
    for (guint i = 0; i < image->parts->len; i++) {
        struct part *part = &g_array_index(image->parts, struct part, i);
        if (part->loaded.module == loaded->module && part->loaded.bias == loaded->bias)
            return part;
        if (part->loaded.module == loaded->module && part->unmapped && !part->runtime)
            reusable = part;
    }
    return reusable;
}

static bool add_part(struct code_tracker *tracker, const struct loaded_module *loaded)
{
    struct image *image = tracker->image;
    struct part *known = find_part(image, loaded), part = {.loaded = *loaded};
    if (!known && image->parts->len >= MAX_PARTS)
        return false;
    part.entry = registry_describe(tracker->registry, loaded->module);
    part.runtime = known ? known->runtime : runtime_open(image->target, loaded);
    if (!known && part.runtime && part.runtime->type->find_rule)
        unwinder_add_runtime(tracker->unwinder, part.runtime, image->target);
    tracker->needs_probes |= part.entry->points->len > 0;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&image->lock);
    if (known) {
        *known = part;
    } else {
        module_ref(loaded->module);
        g_array_append_val(image->parts, part);
    }
    list_allocators(tracker, part.entry);
    return true;
}

static void add_code(struct code_tracker *tracker, struct code code)
{
    if (code.loaded.module && !add_part(tracker, &code.loaded))
        code.loaded.module = NULL;
    unwinder_add_code(tracker->unwinder, &code);
}

static void add_mapping(struct code_tracker *tracker, const struct mapping *mapping)
{
    struct code code = {.start = mapping->start, .end = mapping->end};
    bool has_file = mapping->inode || !strcmp(mapping->path, "[vdso]");
    g_autoptr(GError) error = NULL;
    g_autoptr(Module) module =
        has_file ? registry_open(tracker->registry, tracker->image->target, mapping, &error) : NULL;
    if (module && module_bias(module, mapping, &code.loaded.bias))
        code.loaded.module = module;
    /* A JIT compiler's code is often in a memfd or a shared mapping, and never ELF. */
    else if (error && !mapping->shared && !strstr(mapping->path, "memfd:"))
        image_note(tracker->image, "No names or allocators from one file: %s.", error->message);
    add_code(tracker, code);
}

static bool is_covered(const struct code_tracker *tracker, const struct mapping *mapping)
{
    const GArray *known = unwinder_code(tracker->unwinder);
    return code_map_find(known, mapping->start) && code_map_find(known, mapping->end - 1);
}

static void add_mappings(struct code_tracker *tracker, const GArray *mappings)
{
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (mapping->protection & PROT_EXEC && !is_covered(tracker, mapping))
            add_mapping(tracker, mapping);
    }
}

/* JIT code, the vDSO and code made by mprotect come with no event. /proc shows the present, which
 * also holds for our place in the stream so long as no code has gone since. */
static bool search_for_code(void *context)
{
    struct code_tracker *tracker = context;
    int64_t start = g_get_monotonic_time();
    if (start < tracker->next_search_us)
        return false;
    g_autoptr(GArray) mappings = maps_read(tracker->image->target, NULL);
    bool valid = mappings && tracker->state->space == unwinder_space(tracker->unwinder);
    tracker->next_search_us = start + SEARCH_PACE * (g_get_monotonic_time() - start);
    if (valid)
        add_mappings(tracker, mappings);
    return valid;
}

void code_tracker_init(struct code_tracker *tracker, struct image *image, struct registry *registry,
                       struct shared_state *shared, int slot)
{
    *tracker = (struct code_tracker){
        .image = image,
        .registry = registry,
        .state = &shared->processes[slot],
        .unwinder = unwinder_new(shared->rules, image->serial, search_for_code, tracker),
    };
}

void code_tracker_clear(struct code_tracker *tracker)
{
    g_clear_pointer(&tracker->unwinder, unwinder_free);
}

void code_tracker_add(struct code_tracker *tracker, const struct code_event *event)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *part = event->path; part < event->path + event->path_size;
         part += strlen(part) + 1)
        g_string_prepend_c(g_string_prepend(path, part), '/');
    add_mapping(tracker, &(struct mapping){.start = event->start,
                                           .end = event->end,
                                           .offset = event->offset,
                                           .inode = event->inode,
                                           .shared = event->shared,
                                           .protection = PROT_READ | PROT_EXEC,
                                           .path = path->str});
}

static bool has_code(const GArray *map, const struct loaded_module *loaded)
{
    for (guint i = 0; i < map->len; i++) {
        const struct code *code = &g_array_index(map, struct code, i);
        if (code->loaded.module == loaded->module && code->loaded.bias == loaded->bias)
            return true;
    }
    return false;
}

static void mark_unmapped_parts(struct code_tracker *tracker)
{
    struct image *image = tracker->image;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&image->lock);
    for (guint i = 0; i < image->parts->len; i++) {
        struct part *part = &g_array_index(image->parts, struct part, i);
        part->unmapped = !has_code(unwinder_code(tracker->unwinder), &part->loaded);
    }
}

void code_tracker_remove(struct code_tracker *tracker, uint64_t start, uint64_t end, uint32_t space)
{
    /* After a reload we may be ahead of the stream already. */
    unwinder_remove_code(tracker->unwinder, start, end,
                         MAX(space, unwinder_space(tracker->unwinder)));
    mark_unmapped_parts(tracker);
}

void code_tracker_notice(const struct code_tracker *tracker, uint64_t address)
{
    for (guint i = 0; i < tracker->image->parts->len; i++) {
        struct runtime *runtime = g_array_index(tracker->image->parts, struct part, i).runtime;
        if (runtime && runtime->type->notice)
            runtime->type->notice(runtime, address);
    }
}

void code_tracker_inherit(struct code_tracker *tracker, const struct code_tracker *parent)
{
    const GArray *map = unwinder_code(parent->unwinder);
    for (guint i = 0; i < map->len; i++)
        add_code(tracker, g_array_index(map, struct code, i));
}

void code_tracker_reload(struct code_tracker *tracker)
{
    uint32_t space = tracker->state->space;
    g_autoptr(GArray) mappings = maps_read(tracker->image->target, NULL);
    if (!mappings)
        return;
    unwinder_remove_code(tracker->unwinder, 0, UINT64_MAX, space);
    add_mappings(tracker, mappings);
    mark_unmapped_parts(tracker);
}
