/* Replays events into the ledger, or into a plain GHashTable for comparison.
 *
 *     replay ledger|glib BLOCKS
 *
 * It fills the table with BLOCKS blocks, then frees one at random and allocates another, over and
 * over, and at last frees them all. It prints the rates, and the most that RSS grew, as JSON. */
#include "ledger/ledger.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define BATCH 256
#define SITES 1000
#define CHURN_PAIRS 4000000

struct replay {
    struct ledger *ledger; /* or else */
    GHashTable *table;
    struct ledger_event batch[BATCH];
    size_t pending;
    uint64_t events, random;
    double seconds;
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* getrusage() would count the peak of the program that started this one. */
static double peak_rss(void)
{
    g_autofree char *status = NULL;
    if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
        errx(1, "cannot read /proc/self/status");
    return g_ascii_strtod(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL) * 1024;
}

static uint64_t random_below(struct replay *replay, uint32_t limit)
{
    replay->random = replay->random * 6364136223846793005 + 1442695040888963407;
    return (replay->random >> 32) * limit >> 32;
}

static void apply_to_table(GHashTable *table, const struct ledger_event *event)
{
    struct block block = {.address = event->address, .size = event->size, .site = event->site};
    if (event->kind == LEDGER_ALLOCATE)
        g_hash_table_insert(table, (gpointer)block.address, g_memdup2(&block, sizeof block));
    else
        g_hash_table_remove(table, (gpointer)block.address);
}

static void flush(struct replay *replay)
{
    if (replay->ledger)
        ledger_apply(replay->ledger, replay->batch, replay->pending, replay->events / 1000);
    else
        for (size_t i = 0; i < replay->pending; i++)
            apply_to_table(replay->table, &replay->batch[i]);
    replay->events += replay->pending;
    replay->pending = 0;
}

/* Each block has two addresses, and takes the other when it is replaced. */
static void emit(struct replay *replay, uint8_t kind, uint64_t block, bool second_address)
{
    replay->batch[replay->pending++] = (struct ledger_event){
        .kind = kind,
        .site = random_below(replay, SITES),
        .address = 0x560000000000 + block * 96 + (second_address ? 48 : 0),
        .size = 40,
    };
    if (replay->pending == BATCH)
        flush(replay);
}

/* Ends a phase, and returns its events a second. */
static double lap(struct replay *replay, uint64_t events)
{
    flush(replay);
    double start = replay->seconds;
    replay->seconds = cpu_seconds();
    return (double)events / (replay->seconds - start);
}

static void expect_live(const struct replay *replay, uint64_t blocks)
{
    struct ledger_cut cut = {.statistics.blocks = g_hash_table_size(replay->table)};
    if (replay->ledger)
        ledger_cut(replay->ledger, &cut);
    if (cut.statistics.blocks != blocks || cut.statistics.unknown_frees)
        errx(1, "the replay left the wrong blocks live");
    ledger_cut_clear(&cut);
}

static void run(struct replay *replay, uint32_t blocks)
{
    g_autofree uint8_t *moved = g_malloc0(blocks / 8 + 1);
    double empty_rss = peak_rss();
    replay->seconds = cpu_seconds();

    for (uint64_t block = 0; block < blocks; block++)
        emit(replay, LEDGER_ALLOCATE, block, false);
    double fill = lap(replay, blocks);

    for (unsigned i = 0; i < CHURN_PAIRS; i++) {
        uint64_t block = random_below(replay, blocks);
        emit(replay, LEDGER_FREE, block, moved[block / 8] >> block % 8 & 1);
        moved[block / 8] ^= 1 << block % 8;
        emit(replay, LEDGER_ALLOCATE, block, moved[block / 8] >> block % 8 & 1);
    }
    double churn = lap(replay, 2 * CHURN_PAIRS);
    double bytes_per_block = (peak_rss() - empty_rss) / blocks;
    expect_live(replay, blocks);

    for (uint64_t block = 0; block < blocks; block++)
        emit(replay, LEDGER_FREE, block, moved[block / 8] >> block % 8 & 1);
    double drain = lap(replay, blocks);
    expect_live(replay, 0);

    printf("{\"fill\": %.0f, \"churn\": %.0f, \"drain\": %.0f, \"bytes_per_block\": %.2f}\n", fill,
           churn, drain, bytes_per_block);
}

int main(int argc, char **argv)
{
    guint64 blocks;
    if (argc != 3 || (strcmp(argv[1], "ledger") != 0 && strcmp(argv[1], "glib") != 0) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, UINT32_MAX, &blocks, NULL))
        errx(2, "usage: replay ledger|glib BLOCKS");

    struct ledger_budget budget = {0};
    struct replay replay = {.table = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (strcmp(argv[1], "ledger") == 0) {
        replay.ledger = ledger_new(&budget, 4096);
        for (uint32_t i = 0; i < SITES; i++)
            ledger_site(replay.ledger, &(struct site_key){.tid = i});
    }
    run(&replay, blocks);
    ledger_free(replay.ledger);
    g_hash_table_unref(replay.table);
    return 0;
}
