#include "specimen.h"

#include "analysis/rank.h"

#include <sys/mman.h>

static const struct frame frames[] = {
    ['s'] = {FRAME_NATIVE, "_start", "server", "/opt/server", "5e17e1", NULL, 0x1020, 0, false},
    ['m'] = {FRAME_NATIVE, "main", "server", "/opt/server", "5e17e1", "main.c", 0x1100, 12, false},
    ['r'] = {FRAME_NATIVE, "reply", "server", "/opt/server", "5e17e1", "io.c", 0x1200, 31, false},
    ['g'] = {FRAME_NATIVE, "grow", "server", "/opt/server", "5e17e1", "io.h", 0x1200, 7, true},
    ['z'] = {FRAME_NATIVE, "deflateInit2_", "libz.so.1", "/lib/libz.so.1", "11b2", NULL, 0x8000, 0,
             false},
    ['?'] = {FRAME_NATIVE, NULL, "libz.so.1", "/lib/libz.so.1", "11b2", NULL, 0x3f20, 0, false},
    ['D'] = {FRAME_JAVA, "java.util.zip.Deflater.<init>", NULL, NULL, NULL, "Deflater.java", 0, 204,
             false},
    ['R'] = {FRAME_JAVA, "Replies.compress", NULL, NULL, NULL, "Replies.java", 0, 31, false},
    ['j'] = {FRAME_JIT, "call_stub", NULL, NULL, NULL, NULL, 0x7f0000001000, 0, false},
    ['k'] = {FRAME_KERNEL, "do_mmap", NULL, NULL, NULL, NULL, 0xffffffff81000100, 0, false},
    ['!'] = {FRAME_NATIVE, SPECIMEN_HOSTILE, SPECIMEN_HOSTILE, SPECIMEN_HOSTILE, SPECIMEN_HOSTILE,
             SPECIMEN_HOSTILE, 0x66, 6, false},
};

/* One letter for each frame, innermost first. A stack is complete if it reaches _start. */
static struct backtrace *stack(const char *letters)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    for (const char *at = letters; *at; at++)
        g_ptr_array_add(made, frame_new(&frames[(int)*at]));
    return backtrace_new((struct frame **)made->pdata, made->len, g_str_has_suffix(letters, "s"));
}

static void add_site(struct process_snapshot *process, struct site site, const char *letters,
                     uint64_t size, uint64_t count)
{
    if (count == 0 && site.total_count == 0)
        return;
    site.backtrace = stack(letters);
    site.allocator = site.kind == SITE_MALLOC ? "glibc" : NULL;
    site.live_count = count;
    site.live_bytes = site.peak_bytes = size * count;
    site.total_count += count;
    site.total_bytes = size * site.total_count;
    site.usage = (struct usage){site.live_bytes, site.live_bytes, site.live_bytes / 2, count};
    site.resident_change = (int64_t)site.usage.resident;
    g_array_append_val(process->sites, site);
}

static void add_sites(struct process_snapshot *process, unsigned step)
{
    add_site(process,
             (struct site){.id = 1,
                           .category = "libz.so.1",
                           .verdict = step < 2 ? VERDICT_UNKNOWN : VERDICT_GROWING,
                           .growth_bytes_per_second = step < 2 ? 0 : 200200 + step / 4.0},
             "?zDRjms", 100100, 10 * (step + 1));
    add_site(process,
             (struct site){.id = 2,
                           .category = "server",
                           .total_count = 500 * step,
                           .verdict = VERDICT_STEADY,
                           .pinned_bytes = 4096},
             "grms", 2002, 300);
    add_site(process, (struct site){.id = 3, .kind = SITE_MMAP, .category = "server"}, "kms",
             1 << 20, step == SPECIMEN_PEAK ? 40 : 1);
    add_site(process,
             (struct site){
                 .id = 4, .category = SPECIMEN_HOSTILE, .tid = 77, .thread_name = SPECIMEN_HOSTILE},
             "!ms", 6006, 66);
    add_site(process,
             (struct site){.id = 5, .category = "server", .estimated = true, .doubtful_bytes = 5},
             "gr", 5005, 5);
    add_site(process, (struct site){.id = 6, .category = "server", .pooled = true}, "rms", 707, 7);
    add_site(process, (struct site){.id = 7, .category = "server", .total_count = 80}, "ms", 8008,
             step < 3 ? 80 : 0);
    add_site(process, (struct site){.id = 8, .category = CATEGORY_UNKNOWN}, "", 909, step / 4);
}

static struct category *category_named(struct process_snapshot *process, const char *name)
{
    if (!process_snapshot_category(process, name))
        g_array_append_val(process->categories, ((struct category){.name = name}));
    return process_snapshot_category(process, name);
}

static void add_categories(struct process_snapshot *process)
{
    struct category *threads = category_named(process, CATEGORY_THREAD);
    threads->usage = (struct usage){16 << 20, 16 << 20, 1 << 20, 0};
    threads->details = g_array_new(FALSE, TRUE, sizeof(struct category_detail));
    g_array_append_val(threads->details, ((struct category_detail){"stacks", 16 << 20, 2}));
    g_array_append_val(threads->details, ((struct category_detail){"guards", 8192, 2}));
    process->rss_bytes = threads->usage.resident;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        struct category *category = category_named(process, site->category);
        category->usage.reserved = category->usage.committed += site->live_bytes;
        category->usage.resident += site->usage.resident;
        category->resident_change += site->resident_change;
        category->resident_estimated |= site->estimated;
        process->rss_bytes += site->usage.resident;
        process->rss_change += site->resident_change;
    }
}

static struct process_snapshot *process_at(unsigned step, pid_t pid, const char *name)
{
    static const struct map_entry map[] = {
        {0x400000, 0x402000, PROT_READ | PROT_EXEC, .resident = 8192, .path = "/opt/server",
         .category = CATEGORY_EXECUTABLES, .site = -1},
        {0x7f0000000000, 0x7f0000100000, PROT_READ | PROT_WRITE, .resident = 4096,
         .path = SPECIMEN_HOSTILE, .category = "server", .owner = SPECIMEN_HOSTILE, .site = 3},
        {0xffffffffff600000, 0xffffffffff601000, PROT_EXEC, .path = "[vsyscall]",
         .category = CATEGORY_EXECUTABLES, .site = -1},
    };
    struct process_snapshot *process = process_snapshot_new();
    process->pid = process->inner_pid = pid;
    process->serial = (uint64_t)pid - 4000;
    process->name = name;
    process->runtime = "HotSpot 17";
    process->level = LEVEL_DETAIL;
    process->watched_seconds = 5.0 * (step + 1);
    process->overhead_percent = 0.4;
    process->statistics.events = 1000 * (uint64_t)step;
    process->heap = (struct heap_summary){.walked = true, .arenas = 2, .common_sizes = {{48, 9}}};
    process->conclusion = step < 2 ? "Too early to tell." : "deflateInit2_ keeps growing.";
    g_ptr_array_add(process->allocators, "glibc");
    if (step > 0)
        process_snapshot_note(process, "No symbols for %s.", SPECIMEN_HOSTILE);
    g_array_append_vals(process->map, map, G_N_ELEMENTS(map));
    add_sites(process, step);
    add_categories(process);
    rank_sites(process);
    return process;
}

struct snapshot *specimen_at(unsigned step)
{
    struct snapshot *snapshot = snapshot_new();
    snapshot->elapsed_seconds = 5.0 * (step + 1);
    snapshot->unix_time_ms = 1700000000000 + 5000 * (int64_t)step;
    snapshot->tracer_rss_bytes = 30 << 20;
    g_ptr_array_add(snapshot->processes, process_at(step, 4242, "server"));
    if (step == 2 || step == 3)
        g_ptr_array_add(snapshot->processes, process_at(step - 2, 4243, SPECIMEN_HOSTILE));
    return snapshot;
}
