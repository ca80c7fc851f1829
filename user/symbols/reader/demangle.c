#include "symbols/reader/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    MAX_NAME_BYTES = 2048
};

struct output {
    GString *text;
    jmp_buf full;
};

/* Back references let 200 bytes stand for terabytes, and a callback has no other way to stop. */
static void append(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    g_string_append_len(output->text, piece, (gssize)size);
    if (output->text->len > MAX_NAME_BYTES) {
        g_string_append(g_string_truncate(output->text, MAX_NAME_BYTES), "...");
        longjmp(output->full, 1);
    }
}

static gboolean run(int (*demangler)(const char *, int, demangle_callbackref, void *),
                    const char *name, GString *text)
{
    struct output output = {.text = g_string_truncate(text, 0)};
    if (setjmp(output.full))
        return TRUE;
    return demangler(name, DMGL_ANSI, append, &output);
}

char *demangle(const char *name)
{
    if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
        return NULL;
    GString *text = g_string_new(NULL);
    /* Rust goes first, since its older names are valid C++ too. */
    gboolean done =
        run(rust_demangle_callback, name, text) || run(cplus_demangle_v3_callback, name, text);
    return g_string_free(text, !done);
}
