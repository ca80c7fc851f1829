/* A gzipped heap profile with Go's four sample types, already symbolised. A difference holds the
 * baseline's samples negated and labelled, as `pprof -diff_base` makes them. */
#include "base/sampling.h"
#include "base/text.h"
#include "report/format.h"
#include "report/profile.h"

#include <pprof.pb-c.h>
#include <string.h>
#include <zlib.h>

enum sample_type {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE,
    RESIDENT_SPACE, /* only when asked for, since profile stores know the four above */
    SAMPLE_TYPES,
};

/* Messages of one type, each found again by a key. An id is a position, from 1. */
struct list {
    GPtrArray *items;
    GHashTable *by_key; /* GBytes -> message */
};

struct builder {
    const struct report_options *options;
    bool name_processes;
    size_t type_count;
    GPtrArray *memory, *samples, *strings;
    GHashTable *string_indexes;
    struct list mappings, locations, functions;
};

static void *keep(struct builder *builder, const void *value, size_t size)
{
    void *copy = g_memdup2(value, size);
    g_ptr_array_add(builder->memory, copy);
    return copy;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a type and its initialiser */
#define NEW(builder, Type, INIT) ((Type *)keep(builder, &(Type)INIT, sizeof(Type)))

static int64_t string(struct builder *builder, const char *text)
{
    g_autofree char *shown = text_printable(text ? text : "");
    void *index;
    if (!g_hash_table_lookup_extended(builder->string_indexes, shown, NULL, &index)) {
        index = GUINT_TO_POINTER(builder->strings->len);
        g_hash_table_insert(builder->string_indexes, shown, index);
        g_ptr_array_add(builder->strings, g_steal_pointer(&shown));
    }
    return GPOINTER_TO_UINT(index);
}

static struct list list_new(void)
{
    return (struct list){
        g_ptr_array_new(),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL)};
}

static void list_free(struct list list)
{
    g_ptr_array_unref(list.items);
    g_hash_table_unref(list.by_key);
}

static void *list_find(struct list list, const void *key, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(key, size);
    return g_hash_table_lookup(list.by_key, bytes);
}

static uint64_t list_add(struct list list, const void *key, size_t size, void *message)
{
    g_hash_table_insert(list.by_key, g_bytes_new(key, size), message);
    g_ptr_array_add(list.items, message);
    return list.items->len;
}

/* Addresses count from the start of their module, so every mapping starts at 0. */
static uint64_t mapping_id(struct builder *builder, const struct frame *frame)
{
    int64_t key[] = {string(builder, frame->module_path ? frame->module_path : frame->module),
                     string(builder, frame->build_id)};
    Pprof__Mapping *mapping = list_find(builder->mappings, key, sizeof key);
    if (!mapping) {
        mapping = NEW(builder, Pprof__Mapping, PPROF__MAPPING__INIT);
        mapping->id = list_add(builder->mappings, key, sizeof key, mapping);
        mapping->path = key[0];
        mapping->build_id = key[1];
        /* Else pprof would look for names in whatever file has that path where it runs. */
        mapping->has_functions = mapping->has_files = true;
        mapping->has_lines = mapping->has_inlined_frames = true;
    }
    mapping->limit = MAX(mapping->limit, frame->address + 1);
    return mapping->id;
}

static Pprof__Line *line_of(struct builder *builder, const struct frame *frame)
{
    g_autofree char *name = profile_frame_name(frame);
    int64_t key[] = {string(builder, name), string(builder, frame->file)};
    Pprof__Function *function = list_find(builder->functions, key, sizeof key);
    if (!function) {
        function = NEW(builder, Pprof__Function, PPROF__FUNCTION__INIT);
        function->id = list_add(builder->functions, key, sizeof key, function);
        function->name = key[0];
        function->file = key[1];
    }
    Pprof__Line *line = NEW(builder, Pprof__Line, PPROF__LINE__INIT);
    line->function_id = function->id;
    line->line = frame->line;
    return line;
}

/* The frames are those at one address: each but the last is inlined into the next. */
static uint64_t location_id(struct builder *builder, struct frame *const *frames, size_t count,
                            const void *key, size_t key_size)
{
    Pprof__Location *location = list_find(builder->locations, key, key_size);
    if (location)
        return location->id;
    location = NEW(builder, Pprof__Location, PPROF__LOCATION__INIT);
    location->id = list_add(builder->locations, key, key_size, location);
    location->mapping_id = mapping_id(builder, frames[count - 1]);
    location->address = frames[count - 1]->address;
    location->n_lines = count;
    location->lines = g_new(Pprof__Line *, count);
    g_ptr_array_add(builder->memory, location->lines);
    for (size_t i = 0; i < count; i++)
        location->lines[i] = line_of(builder, frames[i]);
    return location->id;
}

static void add_stack(struct builder *builder, Pprof__Sample *sample,
                      const struct process_snapshot *process, const struct site *site)
{
    g_autoptr(GPtrArray) roots =
        profile_roots(process, site, builder->name_processes, builder->options);
    struct frame *const *frames = site->backtrace->frames;
    uint32_t depth = profile_depth(process, site);
    sample->location_ids = g_new(uint64_t, depth + roots->len);
    g_ptr_array_add(builder->memory, sample->location_ids);

    for (uint32_t first = 0, i = 0; i < depth; i++) {
        if (frames[i]->inlined && i + 1 < depth)
            continue;
        size_t count = i + 1 - first;
        sample->location_ids[sample->n_location_ids++] =
            location_id(builder, frames + first, count, frames + first, count * sizeof *frames);
        first = i + 1;
    }
    for (guint i = roots->len; i-- > 0;) {
        struct frame *root = &(struct frame){.function = roots->pdata[i]};
        /* Shorter than a pointer, so that it is no frame's key. */
        uint32_t key = (uint32_t)string(builder, root->function);
        sample->location_ids[sample->n_location_ids++] =
            location_id(builder, &root, 1, &key, sizeof key);
    }
}

static void add_labels(struct builder *builder, Pprof__Sample *sample, const struct site *site,
                       bool before)
{
    const char *const texts[][2] = {
        {"kind", site_kind_name(site->kind)},    {"category", site->category},
        {"thread", site->thread_name},           {"estimated", site->estimated ? "true" : NULL},
        {"pprof::base", before ? "true" : NULL},
    };
    Pprof__Label *labels[G_N_ELEMENTS(texts) + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (!texts[i][1])
            continue;
        Pprof__Label *label = NEW(builder, Pprof__Label, PPROF__LABEL__INIT);
        label->key = string(builder, texts[i][0]);
        label->text = string(builder, texts[i][1]);
        labels[sample->n_labels++] = label;
    }
    uint64_t margin = sampling_margin(site->live_bytes, site->live_variance);
    if (margin) {
        Pprof__Label *label = NEW(builder, Pprof__Label, PPROF__LABEL__INIT);
        label->key = string(builder, "margin");
        label->number = (int64_t)margin;
        label->unit = string(builder, "bytes");
        labels[sample->n_labels++] = label;
    }
    sample->labels = keep(builder, labels, sample->n_labels * sizeof *labels);
}

static void add_samples(struct builder *builder, const struct snapshot *snapshot, bool before)
{
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        for (guint j = 0; j < process->sites->len; j++) {
            const struct site *site = &g_array_index(process->sites, struct site, j);
            uint64_t values[SAMPLE_TYPES] = {site->total_count, site->total_bytes, site->live_count,
                                             site->live_bytes, site->usage.resident};
            for (size_t type = 0; before && type < SAMPLE_TYPES; type++)
                values[type] = -values[type];
            Pprof__Sample *sample = NEW(builder, Pprof__Sample, PPROF__SAMPLE__INIT);
            sample->n_values = builder->type_count;
            sample->values = keep(builder, values, sizeof values);
            add_stack(builder, sample, process, site);
            add_labels(builder, sample, site, before);
            g_ptr_array_add(builder->samples, sample);
        }
    }
}

static Pprof__ValueType *value_type(struct builder *builder, const char *type, const char *unit)
{
    Pprof__ValueType *message = NEW(builder, Pprof__ValueType, PPROF__VALUE_TYPE__INIT);
    message->type = string(builder, type);
    message->unit = string(builder, unit);
    return message;
}

static void describe_values(struct builder *builder, Pprof__Profile *profile)
{
    Pprof__ValueType *types[SAMPLE_TYPES] = {
        [ALLOC_OBJECTS] = value_type(builder, "alloc_objects", "count"),
        [ALLOC_SPACE] = value_type(builder, "alloc_space", "bytes"),
        [INUSE_OBJECTS] = value_type(builder, "inuse_objects", "count"),
        [INUSE_SPACE] = value_type(builder, "inuse_space", "bytes"),
        [RESIDENT_SPACE] = value_type(builder, "resident_space", "bytes"),
    };
    static const enum sample_type shown[][2] = {
        [WEIGHT_BYTES] = {INUSE_SPACE, ALLOC_SPACE},
        [WEIGHT_COUNT] = {INUSE_OBJECTS, ALLOC_OBJECTS},
        [WEIGHT_RESIDENT] = {RESIDENT_SPACE, RESIDENT_SPACE},
    };
    const struct report_options *options = builder->options;
    profile->n_sample_types = builder->type_count;
    profile->sample_types = keep(builder, types, sizeof types);
    profile->default_sample_type = types[shown[options->weight][options->ignore_free]]->type;
    profile->period_type = value_type(builder, "space", "bytes");
    profile->period = 1;
}

/* What the snapshot could not see has to travel with its figures. */
static GArray *comments_of(struct builder *builder, const struct snapshot *snapshot)
{
    GArray *comments = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        for (guint j = 0; j < process->notes->len; j++) {
            g_autofree char *text =
                g_strdup_printf("pid %d: %s", process->pid, (char *)process->notes->pdata[j]);
            int64_t index = string(builder, text);
            g_array_append_val(comments, index);
        }
    }
    return comments;
}

static void write_gzip(FILE *out, const Pprof__Profile *profile)
{
    g_autofree uint8_t *packed = g_malloc(pprof__profile__get_packed_size(profile));
    z_stream stream = {.next_in = packed, .avail_in = (uInt)pprof__profile__pack(profile, packed)};
    /* Adding 16 to the window asks for gzip's header. */
    int status =
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    while (status == Z_OK) {
        uint8_t piece[1 << 14];
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = deflate(&stream, Z_FINISH);
        fwrite(piece, 1, sizeof piece - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

static void write_profile(FILE *out, struct builder *builder, const struct snapshot *snapshot)
{
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    describe_values(builder, &profile);
    g_autoptr(GArray) comments = comments_of(builder, snapshot);
    profile.comments = (int64_t *)comments->data;
    profile.n_comments = comments->len;
    /* No duration: Parca takes a profile that has one for a change over that time. */
    profile.time_nanos = (int64_t)((uint64_t)snapshot->unix_time_ms * 1000000);
#define LEND(field, array) \
    (profile.field = (void *)(array)->pdata, profile.n_##field = (array)->len)
    LEND(samples, builder->samples);
    LEND(mappings, builder->mappings.items);
    LEND(locations, builder->locations.items);
    LEND(functions, builder->functions.items);
    LEND(strings, builder->strings);
    write_gzip(out, &profile);
}

void pprof_write(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) string_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    struct builder builder = {
        .options = options,
        .name_processes = profile_has_many_processes(snapshot, options),
        .type_count = options->weight == WEIGHT_RESIDENT ? SAMPLE_TYPES : RESIDENT_SPACE,
        .memory = memory,
        .samples = samples,
        .strings = strings,
        .string_indexes = string_indexes,
        .mappings = list_new(),
        .locations = list_new(),
        .functions = list_new(),
    };
    string(&builder, "");
    add_samples(&builder, snapshot, false);
    if (options->baseline)
        add_samples(&builder, options->baseline, true);
    write_profile(out, &builder, snapshot);
    list_free(builder.mappings);
    list_free(builder.locations);
    list_free(builder.functions);
}
