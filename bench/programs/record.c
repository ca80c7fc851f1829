/* record FILE SITES SNAPSHOTS: records a made-up process every 5 seconds, and prints the seconds of
 * CPU that the recorder took. At each snapshot 1% of the sites change, and 2% get a
 * verdict at random; every site's rate drifts, as do every category and 2% of 500 mappings. */
#include "analysis/rank.h"
#include "store/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MODULES 20
#define MAPPINGS 500

struct model {
    GRand *random;
    GArray *sites;
    char modules[MODULES][32];
    struct map_entry map[MAPPINGS];
};

static uint32_t below(struct model *model, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(model->random, 0, (int)limit);
}

static struct frame *new_frame(struct model *model)
{
    uint32_t number = below(model, 1 << 20), module = number % MODULES;
    g_autofree char *function = g_strdup_printf("service::Handler%u::process_request", number);
    g_autofree char *file = g_strdup_printf("/build/service/src/handler_%u.cc", number % 900);
    return frame_new(&(struct frame){.function = function,
                                     .module = model->modules[module],
                                     .module_path = model->modules[module],
                                     .build_id = "0123456789abcdef0123456789abcdef01234567",
                                     .file = file,
                                     .address = 16 * (uint64_t)number,
                                     .line = number % 2000});
}

/* Two frames of its own, called from somewhere in an earlier site's stack. */
static struct backtrace *new_stack(struct model *model)
{
    guint count = model->sites->len;
    const struct backtrace *older =
        count ? g_array_index(model->sites, struct site, below(model, count)).backtrace : NULL;
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    for (int i = 0; i < (older ? 2 : 12); i++)
        g_ptr_array_add(frames, new_frame(model));
    for (uint32_t i = below(model, 3); older && i < older->depth; i++)
        g_ptr_array_add(frames, frame_ref(older->frames[i]));
    return backtrace_new((struct frame **)frames->pdata, frames->len, true);
}

static void allocate(struct model *model, struct site *site)
{
    uint64_t count = 1 + below(model, 200), bytes = count * (16 + site->id % 4000);
    site->live_count += count;
    site->total_count += 9 * count;
    site->total_bytes += 9 * bytes;
    site->peak_bytes = site->live_bytes += bytes;
    site->usage = (struct usage){site->live_bytes, site->live_bytes, site->live_bytes, 0};
    site->resident_change = (int64_t)site->live_bytes;
}

static void build_model(struct model *model, uint32_t count)
{
    for (int i = 0; i < MODULES; i++)
        g_snprintf(model->modules[i], sizeof model->modules[i], "libservice%d.so.1", i);
    for (uint64_t i = 0, start = 0x7f0000000000; i < MAPPINGS; i++, start += 1 << 20)
        model->map[i] = (struct map_entry){start,
                                           start + (1 << 20),
                                           .page_size = 4096,
                                           .path = "",
                                           .category = CATEGORY_ANONYMOUS,
                                           .site = -1};
    for (uint32_t id = 0; id < count; id++) {
        struct site site = {.id = id,
                            .category = model->modules[id % MODULES],
                            .allocator = "glibc",
                            .backtrace = new_stack(model)};
        allocate(model, &site);
        g_array_append_val(model->sites, site);
    }
}

static void advance(struct model *model)
{
    for (guint i = 0; i < model->sites->len / 100; i++)
        allocate(model, &g_array_index(model->sites, struct site, below(model, model->sites->len)));
    for (guint i = 0; i < model->sites->len / 50; i++)
        g_array_index(model->sites, struct site, below(model, model->sites->len)).verdict =
            below(model, VERDICT_GROWING + 1);
    for (int i = 0; i < MAPPINGS / 50; i++)
        model->map[below(model, MAPPINGS)].resident = 4096 * (uint64_t)below(model, 256);
}

static struct snapshot *snapshot_of(struct model *model, double seconds)
{
    struct process_snapshot *process = process_snapshot_new();
    process->name = "service";
    process->level = LEVEL_DETAIL;
    process->watched_seconds = seconds;
    g_array_append_vals(process->map, model->map, MAPPINGS);
    g_array_set_size(process->categories, MODULES);
    for (guint i = 0; i < model->sites->len; i++) {
        struct site site = g_array_index(model->sites, struct site, i);
        struct category *category =
            &g_array_index(process->categories, struct category, i % MODULES);
        category->name = site.category;
        category->usage.resident += site.live_bytes;
        process->rss_bytes += site.live_bytes;
        site.growth_bytes_per_second = (double)site.live_bytes / seconds;
        backtrace_ref(site.backtrace);
        g_array_append_val(process->sites, site);
    }
    rank_sites(process);
    struct snapshot *snapshot = snapshot_new();
    snapshot->elapsed_seconds = seconds;
    g_ptr_array_add(snapshot->processes, process);
    return snapshot;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: record FILE SITES SNAPSHOTS\n", stderr);
        return 2;
    }
    static struct model model;
    model.random = g_rand_new_with_seed(1);
    model.sites = g_array_new(FALSE, FALSE, sizeof(struct site));
    build_model(&model, MAX(MODULES, strtoul(argv[2], NULL, 10)));

    g_autoptr(GError) error = NULL;
    struct recorder *recorder = recorder_open(argv[1], &error);
    clock_t spent = 0;
    for (long i = 1; !error && i <= strtol(argv[3], NULL, 10); i++) {
        advance(&model);
        g_autoptr(Snapshot) snapshot = snapshot_of(&model, 5.0 * (double)i);
        clock_t start = clock();
        recorder_add(recorder, snapshot, &error);
        spent += clock() - start;
    }
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    recorder_close(recorder);
    printf("%f\n", (double)spent / CLOCKS_PER_SEC);
    return 0;
}
