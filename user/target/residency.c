#include "target/residency.h"

#include "base/units.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* The PAGEMAP_SCAN request of Linux 6.7, which our oldest kernel headers lack. */
struct scan_region {
    uint64_t start, end, categories;
};

struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, capacity, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_request)

enum {
    SCAN_PRESENT = 1 << 3,
    SCAN_SWAPPED = 1 << 4,
    SCAN_ZERO_PAGE = 1 << 5,
    BATCH = 4096,
};

#define ENTRY_PRESENT (1ULL << 63)
#define ENTRY_SWAPPED (1ULL << 62)
#define ENTRY_EXCLUSIVE (1ULL << 56)
#define ENTRY_FRAME ((1ULL << 55) - 1)

/* How many empty entries we read in search of a mapping's last pages: 256 GB of address space. */
#define MAX_EMPTY_ENTRIES (64ULL << 20)

struct run {
    uint64_t start, end;
    uint64_t before; /* the bytes in all earlier runs */
};

struct runs {
    GArray *array;
    guint hint; /* the last answer, since a heap walk asks in address order */
};

struct residency {
    struct runs resident, swapped;
    int memory;
    bool complete;
};

struct pagemap_reader {
    int pagemap, page_flags;
    uint64_t zero_frame;
    uint64_t huge_zero_frame; /* the first of them; 0 until one is met */
    uint64_t empty_entries;
};

static void runs_add(struct runs *runs, uint64_t start, uint64_t end)
{
    struct run run = {start, end, 0};
    if (runs->array->len) {
        struct run *last = &g_array_index(runs->array, struct run, runs->array->len - 1);
        if (last->end >= start) {
            last->end = MAX(last->end, end);
            return;
        }
        run.before = last->before + last->end - last->start;
    }
    g_array_append_val(runs->array, run);
}

/* The first run that ends after the address, or NULL. */
static const struct run *runs_find(struct runs *runs, uint64_t address)
{
    const struct run *all = (const struct run *)runs->array->data;
    guint count = runs->array->len;
    if (!count || all[count - 1].end <= address)
        return NULL;
    if (all[runs->hint].end > address && (!runs->hint || all[runs->hint - 1].end <= address))
        return &all[runs->hint];
    guint low = 0;
    for (; count > 1; count -= count / 2)
        low += all[low + count / 2 - 1].end <= address ? count / 2 : 0;
    runs->hint = low;
    return &all[low];
}

static uint64_t runs_bytes_below(struct runs *runs, uint64_t address)
{
    const struct run *run = runs_find(runs, address);
    if (run)
        return run->before + minus_or_zero(address, run->start);
    if (!runs->array->len)
        return 0;
    run = &g_array_index(runs->array, struct run, runs->array->len - 1);
    return run->before + run->end - run->start;
}

static uint64_t runs_bytes(struct runs *runs, uint64_t start, uint64_t end)
{
    uint64_t below = runs_bytes_below(runs, start);
    return runs_bytes_below(runs, end) - below;
}

/* The kernel skips empty page tables, so a sparse reservation costs nothing. */
static bool scan_mapping(struct residency *residency, int pagemap, const struct mapping *mapping)
{
    struct scan_region regions[BATCH / 8] = {0};
    struct scan_request request = {
        .size = sizeof request,
        .start = mapping->start,
        .end = mapping->end,
        .regions = (uintptr_t)regions,
        .capacity = G_N_ELEMENTS(regions),
        .inverted = SCAN_ZERO_PAGE,
        .all_of = SCAN_ZERO_PAGE,
        .any_of = SCAN_PRESENT | SCAN_SWAPPED,
        .returned = SCAN_PRESENT | SCAN_SWAPPED,
    };
    for (;; request.start = request.walk_end) {
        int count = ioctl(pagemap, SCAN_PAGEMAP, &request);
        for (int i = 0; i < count; i++) {
            bool present = regions[i].categories & SCAN_PRESENT;
            runs_add(present ? &residency->resident : &residency->swapped, regions[i].start,
                     regions[i].end);
        }
        if (count < (int)G_N_ELEMENTS(regions) || request.walk_end >= mapping->end)
            return count >= 0;
    }
}

static uint64_t read_entry(int file, uint64_t index)
{
    uint64_t entry;
    return pread(file, &entry, sizeof entry, (off_t)(index * sizeof entry)) == sizeof entry ? entry
                                                                                            : 0;
}

/* Reads a fresh page of our own to see which frame it gets. Only root is shown frames. */
static uint64_t find_zero_frame(void)
{
    size_t size = getpagesize();
    char *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (page == MAP_FAILED)
        return 0;
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry = 0;
    if (pagemap >= 0) {
        entry = read_entry(pagemap, (uintptr_t)page / size);
        close(pagemap);
    }
    munmap(page, size);
    return entry & ENTRY_FRAME;
}

static bool is_zero_page(struct pagemap_reader *reader, uint64_t entry)
{
    uint64_t frame = entry & ENTRY_FRAME;
    uint64_t huge_frames = getpagesize() / sizeof entry;
    if ((entry & ENTRY_EXCLUSIVE) || !frame)
        return false;
    if (frame == reader->zero_frame)
        return true;
    if (frame % huge_frames == 0 && read_entry(reader->page_flags, frame) >> KPF_ZERO_PAGE & 1)
        reader->huge_zero_frame = frame;
    return reader->huge_zero_frame && frame - reader->huge_zero_frame < huge_frames;
}

/* Returns whether the page weighs anything. */
static bool add_entry(struct residency *residency, struct pagemap_reader *reader, uint64_t address,
                      uint64_t entry)
{
    bool present = (entry & ENTRY_PRESENT) && !is_zero_page(reader, entry);
    if (!present && !(entry & ENTRY_SWAPPED))
        return false;
    runs_add(present ? &residency->resident : &residency->swapped, address,
             address + getpagesize());
    return true;
}

/* Every page costs an entry here, so a long empty stretch ends the search once all that smaps
 * counted has been found. */
static bool read_mapping(struct residency *residency, struct pagemap_reader *reader,
                         const struct mapping *mapping)
{
    uint64_t entries[BATCH], page = getpagesize(), found = 0;
    for (uint64_t address = mapping->start; address < mapping->end;) {
        size_t count = MIN(BATCH, (mapping->end - address) / page);
        ssize_t size = (ssize_t)(count * sizeof *entries);
        if (pread(reader->pagemap, entries, size, (off_t)(address / page * sizeof *entries)) < size)
            return false;
        uint64_t earlier = found;
        for (size_t i = 0; i < count; i++, address += page)
            found += entries[i] && add_entry(residency, reader, address, entries[i]) ? page : 0;
        if (found > earlier)
            continue;
        if (found >= mapping->resident + mapping->swap + mapping->hugetlb)
            break;
        reader->empty_entries += count;
        if (reader->empty_entries > MAX_EMPTY_ENTRIES && address - mapping->start >= 1U << 30)
            return false;
    }
    return true;
}

struct residency *residency_new(struct target *target, const GArray *mappings, bool no_scan)
{
    struct residency *residency = g_new0(struct residency, 1);
    residency->resident.array = g_array_new(FALSE, FALSE, sizeof(struct run));
    residency->swapped.array = g_array_new(FALSE, FALSE, sizeof(struct run));
    /* process_vm_readv() pins pages, which makes the kernel copy those shared since a fork. */
    residency->memory = target_open_proc(target, "mem");
    struct pagemap_reader reader = {
        .pagemap = target_open_proc(target, "pagemap"),
        .page_flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC),
        .zero_frame = find_zero_frame(),
    };
    residency->complete = reader.pagemap >= 0;
    for (guint i = 0; reader.pagemap >= 0 && i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!mapping->resident && !mapping->swap && !mapping->hugetlb)
            continue;
        no_scan = no_scan || !scan_mapping(residency, reader.pagemap, mapping);
        if (no_scan && !read_mapping(residency, &reader, mapping))
            residency->complete = false;
    }
    if (reader.pagemap >= 0)
        close(reader.pagemap);
    if (reader.page_flags >= 0)
        close(reader.page_flags);
    return residency;
}

void residency_free(struct residency *residency)
{
    g_array_unref(residency->resident.array);
    g_array_unref(residency->swapped.array);
    if (residency->memory >= 0)
        close(residency->memory);
    g_free(residency);
}

bool residency_is_complete(const struct residency *residency)
{
    return residency->complete;
}

struct weight residency_weigh(struct residency *residency, uint64_t start, uint64_t end)
{
    if (end <= start)
        return (struct weight){0};
    const struct run *run = runs_find(&residency->resident, start);
    if (run && run->start <= start && end <= run->end)
        return (struct weight){.resident = end - start};
    return (struct weight){runs_bytes(&residency->resident, start, end),
                           runs_bytes(&residency->swapped, start, end)};
}

uint64_t residency_next(struct residency *residency, uint64_t address)
{
    const struct run *run = runs_find(&residency->resident, address);
    return run ? MAX(run->start, address) : UINT64_MAX;
}

size_t residency_read_some(struct residency *residency, uint64_t address, void *buffer, size_t size)
{
    const struct run *run = runs_find(&residency->resident, address);
    if (!run || run->start > address)
        return 0;
    ssize_t got = pread(residency->memory, buffer, MIN(size, run->end - address), (off_t)address);
    return MAX(got, 0);
}

bool residency_read(struct residency *residency, uint64_t address, void *buffer, size_t size)
{
    return residency_read_some(residency, address, buffer, size) == size;
}
