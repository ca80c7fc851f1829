/* What the files of the JSON report share. */
#pragma once

#include "snapshot/snapshot.h"

#include <jansson.h>
#include <math.h>

static inline json_t *string(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static inline json_t *number(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

static inline json_t *number_or_null(uint64_t value)
{
    return value ? number(value) : json_null();
}

static inline json_t *fraction(double value)
{
    return json_real(isfinite(value) ? round(value * 1000) / 1000 : 0);
}

static inline void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

json_t *json_scope_object(const struct scope_snapshot *scope);
