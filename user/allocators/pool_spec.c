#include "allocators/allocators.h"

#include "arch/arch.h"
#include "base/error.h"

#include <string.h>

/* Parses NAME[:ARGUMENT]. */
static bool parse_function(char *text, char **name, unsigned *argument, GError **error)
{
    guint64 number = 1;
    if (strstr(text, "::"))
        return fail_usage(
            error, "'%s' is a C++ name; give the function's mangled name, as nm prints it", text);
    char *colon = strchr(text, ':');
    if (colon) {
        *colon = '\0';
        const char *digits = g_strstrip(colon + 1);
        if (!g_ascii_string_to_unsigned(digits, 10, 1, ARCH_REGISTER_ARGUMENTS, &number, NULL))
            return fail_usage(error, "'%s' is not the position of an argument of %s; give 1 to %d",
                              digits, text, ARCH_REGISTER_ARGUMENTS);
    }
    if (*g_strstrip(text) == '\0')
        return fail_usage(error, "a function of the pool has no name; write ALLOCATE,FREE");
    *name = g_strdup(text);
    *argument = number;
    return true;
}

bool pool_spec_parse(const char *text, struct pool_spec *pool, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", 3);
    *pool = (struct pool_spec){0};
    if (g_strv_length(parts) != 2)
        return fail_usage(
            error,
            "'%s' is not a pair of functions; write "
            "ALLOCATE[:SIZE_ARGUMENT],FREE[:POINTER_ARGUMENT], as in pool_get:2,pool_put:2",
            text);
    if (parse_function(parts[0], &pool->allocate, &pool->size_argument, error) &&
        parse_function(parts[1], &pool->release, &pool->pointer_argument, error) &&
        (g_strcmp0(pool->allocate, pool->release) != 0 ||
         fail_usage(error, "%s can't both allocate and free; name two functions", pool->allocate)))
        return true;
    pool_spec_clear(pool);
    return false;
}

void pool_spec_clear(struct pool_spec *pool)
{
    g_clear_pointer(&pool->allocate, g_free);
    g_clear_pointer(&pool->release, g_free);
}
