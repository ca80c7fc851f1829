#include "tracer/attachment.h"

#include "target/files.h"

#include <string.h>

/* The thread that we pick may exit before the probes are in. */
#define ANCHOR_TRIES 5
/* After an exec, a program is given this long to map the libraries that its forerunner had. */
#define LOADING_MS 2000

struct attachment {
    struct probes *probes;
    struct process_state *state;
    bool probe_exit;
    bool probes_sampler;
    struct part sampler;   /* its module is NULL until it is loaded */
    GHashTable *by_module; /* struct uprobes; NULL where they could not be placed */
};

static void detach(void *uprobes)
{
    if (uprobes)
        uprobes_detach(uprobes);
}

static GHashTable *new_table(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)module_unref, detach);
}

struct attachment *attachment_new(struct probes *probes, struct process_state *state,
                                  bool probe_exit)
{
    struct attachment attachment = {probes, state, probe_exit, .by_module = new_table()};
    return g_memdup2(&attachment, sizeof attachment);
}

void attachment_free(struct attachment *attachment)
{
    g_hash_table_unref(attachment->by_module);
    g_free(attachment);
}

void attachment_remove_all(struct attachment *attachment)
{
    g_hash_table_remove_all(attachment->by_module);
    attachment->state->anchor = 0;
}

void attachment_set_sampler(struct attachment *attachment, const struct part *sampler)
{
    g_hash_table_remove(attachment->by_module, attachment->sampler.loaded.module);
    attachment->probes_sampler = true;
    attachment->sampler = sampler ? *sampler : (struct part){0};
}

/* The sampler is among the image's parts too, sooner or later, but with no points. */
static GArray *list_parts(const struct attachment *attachment, struct image *image)
{
    GArray *parts = image_mapped_parts(image);
    if (attachment->sampler.loaded.module)
        g_array_append_val(parts, attachment->sampler);
    return parts;
}

static bool wants_own_points(const struct attachment *attachment, const struct part *part)
{
    return part->entry->points->len &&
           (!attachment->probes_sampler || part->entry == attachment->sampler.entry);
}

static bool wants_linker_point(const struct attachment *attachment, const struct part *part)
{
    /* musl's linker is its C library. */
    const char *name = module_name(part->loaded.module);
    return attachment->probes_sampler && attachment->state->hold &&
           (g_str_has_prefix(name, "ld-") || g_str_has_prefix(name, "libc."));
}

static bool wants_probes(const struct attachment *attachment, const struct part *part)
{
    return wants_own_points(attachment, part) || wants_linker_point(attachment, part);
}

static void add_point(const struct module *module, const char *name, enum call_kind kind,
                      GArray *points)
{
    struct symbol symbol;
    module_find_symbols(module, &name, 1, &symbol);
    struct probe_point point = {.address = symbol.address, .call.kind = kind};
    if (symbol.address && symbol.function &&
        module_file_offset(module, symbol.address, &point.file_offset))
        g_array_append_val(points, point);
}

static bool attach_part(struct attachment *attachment, struct image *image, const struct part *part,
                        GError **error)
{
    struct module *module = part->loaded.module;
    /* A breakpoint at an offset from the old contents could land inside an instruction. */
    if (!module_is_unchanged(module))
        return fail(error, "the file has been written to since it was loaded");
    g_autoptr(GArray) points = g_array_copy(part->entry->points);
    if (!wants_own_points(attachment, part))
        g_array_set_size(points, 0);
    if (attachment->probe_exit)
        add_point(module, "_exit", CALL_EXIT, points);
    if (wants_linker_point(attachment, part))
        add_point(module, "_dl_debug_state", CALL_LINKER, points);
    struct uprobe_scope scope = {target_pid(image->target), (pid_t)attachment->state->anchor};
    struct uprobes *uprobes =
        uprobes_attach(attachment->probes, module_fd(module), points, scope, error);
    if (uprobes)
        g_hash_table_insert(attachment->by_module, module_ref(module), uprobes);
    return uprobes;
}

/* Returns the part that failed, or NULL. */
static const struct part *attach_missing(struct attachment *attachment, struct image *image,
                                         const GArray *parts, GError **error)
{
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        if (wants_probes(attachment, part) &&
            !g_hash_table_contains(attachment->by_module, part->loaded.module) &&
            !attach_part(attachment, image, part, error))
            return part;
    }
    return NULL;
}

bool attachment_update(struct attachment *attachment, struct image *image, GError **error)
{
    g_autoptr(GArray) parts = list_parts(attachment, image);
    bool succeeded = true;
    for (int tries = 1;; tries++) {
        if (!attachment->state->anchor)
            attachment->state->anchor = target_living_thread(image->target);
        pid_t anchor = (pid_t)attachment->state->anchor;
        g_autoptr(GError) cause = NULL;
        const struct part *failed =
            anchor ? attach_missing(attachment, image, parts, &cause) : NULL;
        if (!failed || target_has_exited(image->target))
            return succeeded;
        if (tries < ANCHOR_TRIES && target_living_thread(image->target) != anchor) {
            attachment_remove_all(attachment);
            continue;
        }
        const char *name = module_name(failed->loaded.module);
        image_note(image, "Calls into %s are not traced: %s.", name, cause->message);
        g_hash_table_insert(attachment->by_module, module_ref(failed->loaded.module), NULL);
        if (succeeded)
            succeeded = fail(error, "cannot probe %s in pid %d: %s; try --level minimal", name,
                             target_pid(image->target), cause->message);
    }
}

bool attachment_survives_exec(const struct attachment *attachment)
{
    return attachment->state->anchor == attachment->state->pid;
}

static gboolean dies_with_anchor(void *module G_GNUC_UNUSED, void *uprobes,
                                 void *unused G_GNUC_UNUSED)
{
    return uprobes && !uprobes_outlive_anchor(uprobes);
}

/* The new probes go in before the old ones come out. A call that both see is counted once. */
bool attachment_replace_anchor(struct attachment *attachment, struct image *image)
{
    g_autoptr(GHashTable) old = g_steal_pointer(&attachment->by_module);
    attachment->by_module = new_table();
    attachment->state->anchor = 0;
    attachment_update(attachment, image, NULL);
    return g_hash_table_find(old, dies_with_anchor, NULL) && attachment->state->anchor;
}

/* True only if the instruction is seen to be the file's own again. */
static bool has_lost_breakpoint(const struct image *image, const struct part *part)
{
    const struct probe_point *point = &g_array_index(part->entry->points, struct probe_point, 0);
    char in_file[8], in_memory[sizeof in_file];
    return file_read(module_fd(part->loaded.module), point->file_offset, in_file, sizeof in_file) &&
           target_read_memory(image->target, part->loaded.bias + point->address, in_memory,
                              sizeof in_memory) &&
           !memcmp(in_file, in_memory, sizeof in_file);
}

static gboolean is_not_among(void *module, void *uprobes G_GNUC_UNUSED, void *data)
{
    const GArray *parts = data;
    for (guint i = 0; i < parts->len; i++) {
        if (g_array_index(parts, struct part, i).loaded.module == module)
            return FALSE;
    }
    return TRUE;
}

bool attachment_verify(struct attachment *attachment, struct image *image)
{
    g_autoptr(GArray) parts = list_parts(attachment, image);
    if (g_get_monotonic_time() / 1000 - image->start_ms > LOADING_MS)
        g_hash_table_foreach_remove(attachment->by_module, is_not_among, parts);
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        if (wants_own_points(attachment, part) &&
            g_hash_table_lookup(attachment->by_module, part->loaded.module) &&
            has_lost_breakpoint(image, part)) {
            attachment_replace_anchor(attachment, image);
            return true;
        }
    }
    return false;
}

static void sweep(void *module G_GNUC_UNUSED, void *uprobes, void *unused G_GNUC_UNUSED)
{
    if (uprobes)
        uprobes_sweep(uprobes);
}

void attachment_sweep(struct attachment *attachment)
{
    g_hash_table_foreach(attachment->by_module, sweep, NULL);
}
