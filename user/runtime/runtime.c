#include "runtime/runtime.h"

#include "runtime/glibc/glibc.h"
#include "runtime/hotspot/hotspot.h"

/* A virtual machine comes before the C library under it, since the earlier label holds. */
static const struct runtime_type *const TYPES[] = {
    &HOTSPOT_RUNTIME,
    &GLIBC_RUNTIME,
    NULL,
};

struct runtime *runtime_open(struct target *target, const struct loaded_module *loaded)
{
    for (const struct runtime_type *const *type = TYPES; *type; type++) {
        struct runtime *runtime = (*type)->open(target, loaded);
        if (runtime) {
            runtime->type = *type;
            return runtime;
        }
    }
    return NULL;
}

void runtime_free(struct runtime *runtime)
{
    runtime->type->free(runtime);
}

void runtimes_find_points(const struct module *module, GArray *points)
{
    for (const struct runtime_type *const *type = TYPES; *type; type++) {
        if ((*type)->find_points)
            (*type)->find_points(module, points);
    }
}

void runtimes_survey(const GPtrArray *runtimes, struct survey *survey)
{
    for (const struct runtime_type *const *type = TYPES; *type; type++) {
        for (guint i = 0; runtimes && i < runtimes->len; i++) {
            survey->surveyor = runtimes->pdata[i];
            if (survey->surveyor->type == *type && (*type)->survey)
                (*type)->survey(survey->surveyor, survey);
        }
    }
    survey->surveyor = NULL;
}
