#include "tracer/injecting.h"

#include "base/text.h"
#include "inject/injection.h"
#include "tracer/process.h"

/* The pauses double, so that a program that never finishes starting costs little. */
#define FIRST_PAUSE_US 2000
#define MAX_WAITS 10

enum stage {
    STAGE_WAITING,
    STAGE_LOADED,
    STAGE_SAMPLING,
    STAGE_REFUSED,
};

struct injecting {
    const struct injector *injector;
    struct process *process;
    struct event *timer;
    /* Of the program that it runs now. */
    enum stage stage;
    unsigned waits;
    struct injection *injection;
    struct registry_entry probes;
    uint64_t dropped_before;
};

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *injecting)
{
    injecting_update(injecting, NULL);
}

struct injecting *injecting_new(const struct injector *injector, struct process *process,
                                struct event_base *loop)
{
    struct injecting *injecting = g_new(struct injecting, 1);
    *injecting =
        (struct injecting){injector, process, .timer = evtimer_new(loop, on_timer, injecting),
                           .probes.points = g_array_copy(injector->payload->points)};
    injecting_forget(injecting);
    return injecting;
}

void injecting_forget(struct injecting *injecting)
{
    attachment_set_sampler(injecting->process->attachment, NULL);
    g_clear_pointer(&injecting->injection, injection_free);
    injecting->stage = STAGE_WAITING;
    injecting->waits = 0;
    injecting->process->state->awaits_sampler = true;
}

void injecting_free(struct injecting *injecting)
{
    g_clear_pointer(&injecting->injection, injection_free);
    event_free(injecting->timer);
    g_array_unref(injecting->probes.points);
    g_free(injecting);
}

/* Sampling the C library's few blocks would only hide that the program's own go unseen. */
static bool check_program(const GArray *parts, GError **error)
{
    const struct part *program = parts->len ? &g_array_index(parts, struct part, 0) : NULL;
    if (!program || !program->entry->allocators->len ||
        links_of(program->loaded.module)->debug_pointer)
        return true;
    const struct allocator *allocator = program->entry->allocators->pdata[0];
    return fail(error, "%s has %s linked in statically, and calls it directly",
                module_name(program->loaded.module), allocator->name);
}

/* Blocks are booked to the allocator that the sampler calls. The C library's is always there. */
static void name_allocators(struct injecting *injecting, const GArray *parts)
{
    const struct routes *routes = &injecting->injection->routes;
    struct image *image = injecting->process->image;
    GArray *points = injecting->probes.points;
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        const char *name = module_name(part->loaded.module);
        if (!part->entry->allocators->len || !part->entry->points->len)
            continue;
        if (part->loaded.module == routes->library.module) {
            for (guint k = 0; k < points->len; k++)
                g_array_index(points, struct probe_point, k).call.allocator =
                    g_array_index(part->entry->points, struct probe_point, 0).call.allocator;
        } else if (!g_str_has_prefix(name, "libc.")) {
            image_note(image, "Direct calls to the allocator in %s are not sampled.", name);
        }
    }
    if (routes->misses_new)
        image_note(image, "The operator new of %s is sampled only if it calls malloc.",
                   module_name(routes->library.module));
}

static enum outcome load(struct injecting *injecting, GError **error)
{
    struct process *process = injecting->process;
    if (!injecting->injection)
        injecting->injection = injection_new(injecting->injector, process->image->target);
    struct injection *injection = injecting->injection;
    g_autoptr(GArray) parts = image_mapped_parts(process->image);
    enum outcome outcome = injection_examine(injection, error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    process->state->awaits_sampler = false;
    if (!check_program(parts, error) ||
        !injection_load(injection, &process->state->loading_thread, error))
        return OUTCOME_REFUSED;
    booking_load_code(process->booking, process->slot);
    name_allocators(injecting, parts);
    attachment_set_sampler(process->attachment,
                           &(struct part){injection->sampler, .entry = &injecting->probes});
    injecting->dropped_before = injection_dropped(injection);
    injecting->stage = STAGE_LOADED;
    return OUTCOME_DONE;
}

static enum outcome advance(struct injecting *injecting, GError **error)
{
    struct process *process = injecting->process;
    enum outcome outcome =
        injecting->stage == STAGE_WAITING ? load(injecting, error) : OUTCOME_DONE;
    if (outcome != OUTCOME_DONE)
        return outcome;
    bool changed = false;
    if (attachment_update(process->attachment, process->image, error) &&
        injection_route(injecting->injection, TO_SAMPLER, &changed, error)) {
        injecting->stage = STAGE_SAMPLING;
        image_note(process->image, "The stated slowdown leaves out the sampler, which adds a few "
                                   "nanoseconds to every allocation and free.");
        return OUTCOME_DONE;
    }
    if (changed)
        injection_route(injecting->injection, TO_ALLOCATOR, &changed, NULL);
    return OUTCOME_REFUSED;
}

/* Before its exec, a command is a copy of us, and a child of vfork runs in its parent's memory.
 * After an exec that we have yet to hear of, the memory is another image's. */
static bool is_present(const struct process *process)
{
    return !(process->launched && !process->image->execs) && !process->borrows_memory &&
           !process->state->exited && process->state->execs == process->image->execs &&
           !target_has_exited(process->image->target);
}

static bool announce_refusal(struct injecting *injecting, const GError *cause, GError **error)
{
    struct process *process = injecting->process;
    injecting->stage = STAGE_REFUSED;
    process->image->unsampled = true;
    process->state->awaits_sampler = false;
    image_note(process->image, "No blocks are sampled, since --inject cannot be used here: %s.",
               cause->message);
    g_autoptr(GError) failure = NULL;
    fail(&failure, "cannot inject into pid %d: %s; try --sample 512k without --inject",
         target_pid(process->image->target), cause->message);
    if (!error && process->launched)
        text_message("nmt-bpf: %s", failure->message);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool injecting_update(struct injecting *injecting, GError **error)
{
    while (injecting->stage < STAGE_SAMPLING && is_present(injecting->process)) {
        g_autoptr(GError) cause = NULL;
        enum outcome outcome = advance(injecting, &cause);
        if (outcome == OUTCOME_DONE || !is_present(injecting->process))
            return true;
        if (outcome == OUTCOME_REFUSED || (error && injecting->waits >= MAX_WAITS))
            return announce_refusal(injecting, cause, error);
        if (!error && evtimer_pending(injecting->timer, NULL))
            return true;
        long pause = (long)FIRST_PAUSE_US << MIN(injecting->waits, MAX_WAITS);
        injecting->waits++;
        struct timeval delay = {pause / G_USEC_PER_SEC, pause % G_USEC_PER_SEC};
        if (!error)
            return !evtimer_add(injecting->timer, &delay);
        g_usleep(pause);
    }
    return true;
}

static void note_gaps(const struct injecting *injecting)
{
    struct image *image = injecting->process->image;
    const struct linkage *linkage = &injecting->injection->linkage;
    if (injection_dropped(injecting->injection) > injecting->dropped_before)
        image_note(image, "The sampler had no room for some samples, so estimates are too low; "
                          "use a larger --sample.");
    for (guint i = 0; i < linkage->libraries->len; i++) {
        const struct library *library = &g_array_index(linkage->libraries, struct library, i);
        if (library->module && !links_of(library->module)->readable)
            image_note(image, "%s has no section headers, so its calls may pass the sampler by.",
                       module_name(library->module));
    }
}

bool injecting_verify(struct injecting *injecting)
{
    bool changed = false;
    if (injecting->stage == STAGE_SAMPLING &&
        injection_route(injecting->injection, TO_SAMPLER, &changed, NULL))
        note_gaps(injecting);
    return changed;
}

void injecting_withdraw(struct injecting *injecting)
{
    struct process *process = injecting->process;
    evtimer_del(injecting->timer);
    if (injecting->stage != STAGE_SAMPLING || !is_present(process))
        return;
    injecting->stage = STAGE_LOADED;
    note_gaps(injecting);
    g_autoptr(GError) error = NULL;
    bool changed;
    if (!injection_route(injecting->injection, TO_ALLOCATOR, &changed, &error) &&
        is_present(process))
        text_message("nmt-bpf: calls in pid %d still pass through the sampler, which does no "
                     "harm: %s",
                     target_pid(process->image->target), error->message);
}
