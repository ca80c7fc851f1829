#include "inject/injection.h"

#include "inject/loader.h"
#include "inject/remote.h"
#include "target/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOLD_TRIES 3
#define RETRY_US 10000

#define IN_STATE(injection, member)                                      \
    ((injection)->sampler.bias + (injection)->injector->payload->state + \
     offsetof(struct sampler_state, member))

struct injector *injector_new(struct module_cache *modules, uint64_t mean_bytes, GError **error)
{
    if (!machine_get()) {
        fail(error, "--inject works only on x86-64; use --sample alone, which writes nothing to "
                    "the process");
        return NULL;
    }
    struct injector injector = {payload_new(error), modules, mean_bytes};
    return injector.payload ? g_memdup2(&injector, sizeof injector) : NULL;
}

void injector_free(struct injector *injector)
{
    payload_free(injector->payload);
    g_free(injector);
}

struct injection *injection_new(const struct injector *injector, struct target *target)
{
    struct injection injection = {
        injector, {.target = target_ref(target), .modules = injector->modules}, .claim = -1};
    return g_memdup2(&injection, sizeof injection);
}

void injection_free(struct injection *injection)
{
    file_close(&injection->claim);
    g_clear_pointer(&injection->sampler.module, module_unref);
    routes_clear(&injection->routes);
    linkage_clear(&injection->linkage);
    target_unref(injection->linkage.target);
    g_free(injection);
}

enum outcome injection_examine(struct injection *injection, GError **error)
{
    routes_clear(&injection->routes);
    enum outcome outcome = linkage_update(&injection->linkage, error);
    return outcome == OUTCOME_DONE ? routes_find(&injection->routes, &injection->linkage, error)
                                   : outcome;
}

static bool is_sampler(const struct mapping *mapping)
{
    return mapping->protection & PROT_EXEC && !mapping->offset &&
           g_str_equal(mapping->path, "/memfd:" SAMPLER_NAME);
}

static bool find_sampler(struct injection *injection)
{
    const struct linkage *linkage = &injection->linkage;
    for (guint i = 0; i < linkage->mappings->len && !injection->sampler.module; i++) {
        const struct mapping *mapping = &g_array_index(linkage->mappings, struct mapping, i);
        g_autoptr(Module) module =
            is_sampler(mapping) ? module_open(linkage->modules, linkage->target, mapping, NULL)
                                : NULL;
        if (module && payload_is_in(injection->injector->payload, module_fd(module)))
            injection->sampler = (struct loaded_module){module_ref(module), mapping->start};
    }
    return injection->sampler.module;
}

/* Forked processes share the file, so each has a byte of its own. A lock dies with its tracer. */
static bool claim_sampler(struct injection *injection, GError **error)
{
    injection->claim = file_reopen(fcntl(module_fd(injection->sampler.module), F_DUPFD_CLOEXEC, 0));
    struct flock ours = {F_RDLCK, SEEK_SET, target_inner_pid(injection->linkage.target), 1, 0};
    struct flock others = ours;
    others.l_type = F_WRLCK;
    if (fcntl(injection->claim, F_OFD_SETLK, &ours) ||
        fcntl(injection->claim, F_OFD_GETLK, &others))
        return fail(error, "its sampler cannot be locked: %s", g_strerror(errno));
    return others.l_type == F_UNLCK || fail(error, "another nmt-bpf is using its sampler");
}

static GArray *plan(const struct injection *injection, enum destination destination, GError **error)
{
    return routes_plan(&injection->routes, &injection->linkage, injection->injector->payload,
                       injection->sampler.bias, destination, error);
}

bool injection_load(struct injection *injection, volatile uint32_t *loading_thread, GError **error)
{
    if (find_sampler(injection))
        return claim_sampler(injection, error);
    g_autoptr(GArray) is_possible = plan(injection, TO_SAMPLER, error);
    if (!is_possible ||
        !loader_load(injection->injector->payload, &injection->linkage, loading_thread, error) ||
        linkage_update(&injection->linkage, error) != OUTCOME_DONE)
        return false;
    return find_sampler(injection) ? claim_sampler(injection, error)
                                   : fail(error, "the sampler is not where it was loaded");
}

struct routing {
    struct injection *injection;
    enum destination destination;
    int memory;
    bool changed;
};

static bool put(const struct routing *routing, uint64_t address, const void *bytes, size_t size,
                GError **error)
{
    return pwrite(routing->memory, bytes, size, (off_t)address) == (ssize_t)size ||
           fail(error, "its memory cannot be written: %s", g_strerror(errno));
}

/* After an exec, what we know is of a program that is gone. */
static GArray *plan_afresh(const struct routing *routing, GError **error)
{
    struct injection *injection = routing->injection;
    if (linkage_update(&injection->linkage, error) != OUTCOME_DONE)
        return NULL;
    const struct mapping *mapping = maps_find(injection->linkage.mappings, injection->sampler.bias);
    if (mapping && is_sampler(mapping))
        return plan(injection, routing->destination, error);
    fail(error, "the sampler is gone from it");
    return NULL;
}

/* The kernel does not promise to write a word at once, and a running thread could unload a library
 * between our reading a word and writing it. The process is correct after each single edit. */
static enum outcome edit_while_held(void *data, GError **error)
{
    struct routing *routing = data;
    g_autoptr(GArray) edits = plan_afresh(routing, error);
    for (guint i = 0; edits && i < edits->len; i++) {
        const struct edit *edit = &g_array_index(edits, struct edit, i);
        if (!put(routing, edit->address, &edit->value, sizeof edit->value, error))
            return OUTCOME_REFUSED;
        routing->changed = true;
    }
    return edits ? OUTCOME_DONE : OUTCOME_REFUSED;
}

static bool edit(struct routing *routing, GError **error)
{
    for (int tries = 1;; tries++) {
        enum outcome outcome =
            hold_all(routing->injection->linkage.target, edit_while_held, routing, error);
        if (outcome != OUTCOME_NOT_NOW || tries == HOLD_TRIES)
            return outcome == OUTCOME_DONE;
        g_clear_error(error);
        g_usleep(RETRY_US);
    }
}

/* The flag is a byte that changes, and whatever else changes does so only while the flag is off. */
static bool set_active(const struct routing *routing, uint64_t active, GError **error)
{
    return put(routing, IN_STATE(routing->injection, settings.active), &active, sizeof active,
               error);
}

static bool configure(const struct routing *routing, GError **error)
{
    const struct injection *injection = routing->injection;
    struct sampler_settings old = {0}, new = {false, injection->injector->mean_bytes,
                                              (uint64_t)g_random_int() << 32 | g_random_int()};
    target_read_memory(injection->linkage.target, IN_STATE(injection, settings), &old, sizeof old);
    if (old.mean_bytes == new.mean_bytes)
        return true;
    size_t stale = old.mean_bytes ? sizeof((struct sampler_state *)NULL)->countdowns : 0;
    g_autofree void *zeros = g_malloc0(stale);
    return set_active(routing, false, error) &&
           put(routing, IN_STATE(injection, allocator), &injection->routes.allocator,
               sizeof injection->routes.allocator, error) &&
           put(routing, IN_STATE(injection, settings), &new, sizeof new, error) &&
           put(routing, IN_STATE(injection, countdowns), zeros, stale, error);
}

/* Samples are taken only while every free leads to the sampler. */
bool injection_route(struct injection *injection, enum destination destination, bool *changed,
                     GError **error)
{
    autoclose int memory = remote_open_memory(injection->linkage.target);
    if (memory < 0)
        return fail(error, "its memory cannot be opened: %s", g_strerror(errno));
    struct routing routing = {injection, destination, memory, false};
    g_autoptr(GArray) edits = plan_afresh(&routing, error);
    bool sampling = destination == TO_SAMPLER;
    bool done = edits &&
                (sampling ? configure(&routing, error) : set_active(&routing, false, error)) &&
                (!edits->len || edit(&routing, error)) && set_active(&routing, sampling, error);
    *changed = routing.changed;
    return done;
}

uint64_t injection_dropped(const struct injection *injection)
{
    uint64_t dropped = 0;
    target_read_memory(injection->linkage.target, IN_STATE(injection, dropped), &dropped,
                       sizeof dropped);
    return dropped;
}
