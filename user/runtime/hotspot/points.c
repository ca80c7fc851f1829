#include "runtime/hotspot/points.h"

#include "arch/arch.h"
#include "runtime/hotspot/vm.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define PROLOGUE_BYTES 64
#define MAX_POINTS 64

/* The tag's type is MemoryType, MEMFLAGS or MemTag. Each overload may have the others inlined. */
static const struct function {
    const char *prefix, *rest;
    enum call_kind kind;
    unsigned argument;
} functions[] = {
    {"_ZN2os6mallocEm", "[0-9]*", CALL_HOTSPOT_TAG, 2},
    {"_ZN2os7reallocEPvm", "[0-9]*", CALL_HOTSPOT_TAG, 3},
    {"_ZN2os6strdupEPKc", "[0-9]*", CALL_HOTSPOT_TAG, 2},
    {"_ZN2os16strdup_check_oomEPKc", "[0-9]*", CALL_HOTSPOT_TAG, 2},
    {"_ZN5ArenaC2E", "*", CALL_HOTSPOT_ARENA, 1},
    {"_ZN5Arena4growE", "*", CALL_HOTSPOT_ARENA, 1},
};

struct search {
    const struct module *library;
    struct decoder *decoder;
    GArray *points;
    unsigned count;
};

/* The first instruction that is not a mere mark for branches. It is a push in every known build. */
static bool place_point(const struct search *search, uint64_t entry, struct probe_point *point)
{
    uint8_t code[PROLOGUE_BYTES];
    uint64_t offset;
    if (!module_file_offset(search->library, entry, &offset) ||
        pread(module_fd(search->library), code, sizeof(code), (off_t)offset) != sizeof(code))
        return false;
    struct instruction instruction = {.next = entry};
    do {
        uint64_t done = instruction.next - entry;
        if (!decoder_decode(search->decoder, code + done, sizeof(code) - done, instruction.next,
                            &instruction))
            return false;
    } while (instruction.is_filler);
    point->address = instruction.address;
    point->file_offset = offset + instruction.address - entry;
    point->emulated = instruction.emulated;
    return instruction.can_probe;
}

static bool has_point(const GArray *points, uint64_t address)
{
    for (guint i = 0; i < points->len; i++)
        if (g_array_index(points, struct probe_point, i).address == address)
            return true;
    return false;
}

static void visit_symbol(const struct symbol *symbol, void *context)
{
    struct search *search = context;
    for (size_t i = 0; symbol->defined && symbol->function && i < G_N_ELEMENTS(functions); i++) {
        const struct function *function = &functions[i];
        /* A name with a dot is a part or a clone, whose arguments the compiler may have moved. */
        if (!g_str_has_prefix(symbol->name, function->prefix) || strchr(symbol->name, '.') ||
            fnmatch(function->rest, symbol->name + strlen(function->prefix), 0) != 0)
            continue;
        struct probe_point point = {.call = {.kind = function->kind,
                                             .pointer = arch_argument_register(function->argument),
                                             .size = OPERAND_NONE,
                                             .count = OPERAND_NONE}};
        if (search->count++ < MAX_POINTS && place_point(search, symbol->address, &point) &&
            !has_point(search->points, point.address))
            g_array_append_val(search->points, point);
    }
}

void points_find(const struct module *library, GArray *points)
{
    if (!vm_is_in(library))
        return;
    struct search search = {library, decoder_new(), points, 0};
    module_visit_symbols(library, visit_symbol, &search);
    decoder_free(search.decoder);
}
