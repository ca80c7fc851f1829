#include "symbols/reader/dwarf_frames.h"

#include "symbols/reader/demangle.h"
#include "symbols/reader/dwarf_file.h"
#include "symbols/reader/reply.h"

#include <dwarf.h>

enum {
    MAX_NESTING = 256
};

struct place {
    bool has_unit;
    Dwarf_Die unit;
    GArray *scopes; /* Dwarf_Die: the function, then each one inlined into the last */
};

struct search {
    struct addresses addresses;
    struct place *places;
};

struct source {
    const char *file;
    uint32_t line;
};

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), number) == 0;
}

/* Returns whether the entry covers any address. */
static bool visit_covered(struct search *search, Dwarf_Die *entry,
                          void (*visit)(struct place *place, Dwarf_Die *entry))
{
    bool any = false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        /* Linkers leave the code that they discarded at 0 or 1, where it overlaps real code. */
        if (start <= 1 || end <= start)
            continue;
        struct index_span span = addresses_within(search->addresses, start, end - start);
        for (size_t i = span.first; i < span.end; i++)
            visit(&search->places[i], entry);
        any |= span.first < span.end;
    }
    return any;
}

static void enter_unit(struct place *place, Dwarf_Die *unit)
{
    if (!place->scopes) {
        place->has_unit = true;
        place->unit = *unit;
    }
}

/* Several units may describe the one copy of a C++ inline function that the linker kept. */
static bool is_in_unit(const struct place *place, const Dwarf_Die *entry)
{
    return place->has_unit && place->unit.cu == entry->cu;
}

static void enter_function(struct place *place, Dwarf_Die *function)
{
    if (!is_in_unit(place, function))
        return;
    if (!place->scopes)
        place->scopes = g_array_new(FALSE, FALSE, sizeof *function);
    g_array_append_vals(g_array_set_size(place->scopes, 0), function, 1);
}

static bool has_equal_numbers(Dwarf_Die *entry, unsigned name, unsigned other_name)
{
    Dwarf_Word number, other;
    return number_of(entry, name, &number) && number_of(entry, other_name, &other) &&
           number == other;
}

/* gcc may split a function and inline the rest back, as if called from its own declaration. */
static bool is_own_part(Dwarf_Die *inlined, Dwarf_Die *caller)
{
    return has_equal_numbers(inlined, DW_AT_call_line, DW_AT_decl_line) &&
           has_equal_numbers(inlined, DW_AT_call_column, DW_AT_decl_column) &&
           g_strcmp0(string_of(inlined, DW_AT_name), string_of(caller, DW_AT_name)) == 0;
}

static void enter_inlined(struct place *place, Dwarf_Die *function)
{
    GArray *scopes = place->scopes;
    if (is_in_unit(place, function) && scopes && scopes->len < MAX_NESTING &&
        !is_own_part(function, &g_array_index(scopes, Dwarf_Die, scopes->len - 1)))
        g_array_append_vals(scopes, function, 1);
}

/* One walk serves all addresses. It enters functions that cover none, since a lambda's code may be
 * described inside the function that defines it. */
static void walk(struct search *search, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram)
            visit_covered(search, &entry, enter_function);
        if (tag != DW_TAG_inlined_subroutine || visit_covered(search, &entry, enter_inlined))
            walk(search, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

/* Only the mangled name has the namespace and the class. */
static char *name_of(Dwarf_Die *function)
{
    const char *mangled = string_of(function, DW_AT_linkage_name);
    if (!mangled)
        mangled = string_of(function, DW_AT_MIPS_linkage_name);
    char *name = mangled ? demangle(mangled) : NULL;
    return name ? name : g_strdup(string_of(function, DW_AT_name));
}

static struct source source_at(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source){0};
    return (struct source){dwarf_linesrc(row, NULL, NULL), line};
}

static struct source source_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;
    if (!number_of(inlined, DW_AT_call_file, &file) ||
        !number_of(inlined, DW_AT_call_line, &line) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct source){0};
    return (struct source){dwarf_filesrc(files, file, NULL, NULL), line};
}

static void reply_place(struct place *place, size_t index, uint64_t address, const char *function)
{
    struct source source = source_at(&place->unit, address);
    Dwarf_Die *scopes = place->scopes ? &g_array_index(place->scopes, Dwarf_Die, 0) : NULL;
    for (unsigned i = scopes ? place->scopes->len - 1 : 0; i > 0; i--) {
        g_autofree char *name = name_of(&scopes[i]);
        reply_frame(RECORD_INLINED, index, name, source.file, source.line);
        source = source_of_call(&place->unit, &scopes[i]);
    }
    g_autofree char *name = scopes && !function ? name_of(scopes) : g_strdup(function);
    reply_frame(RECORD_FUNCTION, index, name, source.file, source.line);
}

void dwarf_frames_reply(const struct debug_files *files, struct addresses addresses,
                        char *const *functions)
{
    Dwarf *dwarf = dwarf_file_open(files->debug);
    if (!dwarf)
        return;
    dwarf_setalt(dwarf, dwarf_file_open(files->shared));
    g_autofree struct place *places = g_new0(struct place, addresses.count);
    struct search search = {addresses, places};
    /* .debug_aranges would be quicker, but clang leaves it out. */
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (unit.cu && visit_covered(&search, &unit, enter_unit))
            walk(&search, &unit, 0);
    for (size_t i = 0; i < addresses.count; i++) {
        if (places[i].has_unit)
            reply_place(&places[i], i, addresses.values[i], functions[i]);
        g_clear_pointer(&places[i].scopes, g_array_unref);
    }
}
