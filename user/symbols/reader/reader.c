#include "symbols/reader/reader.h"

#include "symbols/reader/confine.h"
#include "symbols/reader/demangle.h"
#include "symbols/reader/dwarf_frames.h"
#include "symbols/reader/reply.h"
#include "symbols/reader/symbol_tables.h"

/* Of CPU time. */
enum {
    SYMBOLS_SECONDS = 10,
    SECONDS_PER_NAME = 1,
    DWARF_SECONDS = 30
};

struct reading {
    const struct reader_request *request;
    struct addresses addresses;
    char **functions;
};

static void read_symbols(struct reading *reading)
{
    confine_time(SYMBOLS_SECONDS);
    symbol_tables_name(reading->request, reading->addresses, reading->functions);
    for (size_t i = 0; i < reading->addresses.count; i++)
        if (reading->functions[i])
            reply_frame(RECORD_FUNCTION, i, reading->functions[i], NULL, 0);
}

static void demangle_symbols(struct reading *reading)
{
    for (size_t i = 0; i < reading->addresses.count; i++) {
        confine_time(SECONDS_PER_NAME);
        char *plain = reading->functions[i] ? demangle(reading->functions[i]) : NULL;
        if (plain) {
            g_free(reading->functions[i]);
            reading->functions[i] = plain;
            reply_frame(RECORD_FUNCTION, i, plain, NULL, 0);
        }
    }
}

static void read_dwarf(struct reading *reading)
{
    confine_time(DWARF_SECONDS);
    dwarf_frames_reply(&reading->request->files, reading->addresses, reading->functions);
}

void reader_serve(const void *bytes, size_t size)
{
    static void (*const passes[PASS_COUNT])(struct reading *) = {
        [PASS_SYMBOLS] = read_symbols,
        [PASS_DEMANGLING] = demangle_symbols,
        [PASS_DWARF] = read_dwarf,
    };
    confine();
    elf_version(EV_CURRENT);
    const struct reader_request *request = bytes;
    size_t count = (size - sizeof *request) / sizeof *request->addresses;
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(functions, (int)count);
    struct reading reading = {request, {request->addresses, count}, (char **)functions->pdata};
    for (unsigned pass = 0; pass < request->passes && pass < PASS_COUNT; pass++) {
        passes[pass](&reading);
        reply_pass_end();
    }
}
