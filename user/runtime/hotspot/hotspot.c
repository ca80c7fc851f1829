#include "runtime/hotspot/hotspot.h"

#include "runtime/hotspot/corrections.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/points.h"
#include "runtime/hotspot/rules.h"
#include "runtime/hotspot/sites.h"

#define EAGER_TRIES 10

struct hotspot {
    struct runtime runtime;
    struct target *target;
    struct loaded_module library;
    GPtrArray *tag_names;

    GMutex starting;
    struct vm *vm; /* NULL until it has started */
    uint64_t heap_variable;
    unsigned tries;
    int64_t next_try_us;
    char description[sizeof("HotSpot 4294967295")];

    struct frames *frames;       /* the unwinding thread's */
    struct vm_findings findings; /* the observer's */
};

static struct hotspot *hotspot_of(struct runtime *runtime)
{
    return (struct hotspot *)runtime;
}

static struct runtime *open_hotspot(struct target *target, const struct loaded_module *loaded)
{
    if (!vm_is_in(loaded->module))
        return NULL;
    struct hotspot *hotspot = g_new0(struct hotspot, 1);
    hotspot->target = target_ref(target);
    hotspot->library = (struct loaded_module){module_ref(loaded->module), loaded->bias};
    hotspot->tag_names = tags_read(loaded->module);
    g_mutex_init(&hotspot->starting);
    hotspot->frames = frames_new();
    findings_init(&hotspot->findings);
    return &hotspot->runtime;
}

static void free_hotspot(struct runtime *runtime)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    findings_clear(&hotspot->findings);
    frames_free(hotspot->frames);
    g_clear_pointer(&hotspot->vm, vm_free);
    g_mutex_clear(&hotspot->starting);
    g_ptr_array_unref(hotspot->tag_names);
    module_unref(hotspot->library.module);
    target_unref(hotspot->target);
    g_free(hotspot);
}

static const struct vm *known_vm(struct runtime *runtime)
{
    return g_atomic_pointer_get(&hotspot_of(runtime)->vm);
}

/* Reading the tables takes milliseconds, so a VM that never has any is tried only now and then. */
static void note_failed_try(struct hotspot *hotspot)
{
    hotspot->heap_variable = 0;
    if (++hotspot->tries >= EAGER_TRIES)
        hotspot->next_try_us = g_get_monotonic_time() + G_USEC_PER_SEC;
}

/* Waiting for the heap costs one read and is no failed try: Java code runs soon after it is made.
 */
static void try_to_open(struct hotspot *hotspot)
{
    struct target *target = hotspot->target;
    uint64_t heap = 0;
    if (!hotspot->heap_variable)
        hotspot->heap_variable = vm_find_heap_variable(target, &hotspot->library);
    bool readable = hotspot->heap_variable &&
                    target_read_memory(target, hotspot->heap_variable, &heap, sizeof(heap));
    if (heap)
        g_atomic_pointer_set(&hotspot->vm, vm_open(target, &hotspot->library, hotspot->tag_names));
    if (!readable || (heap && !hotspot->vm))
        note_failed_try(hotspot);
}

static const struct vm *started_vm(struct runtime *runtime)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&hotspot->starting);
    if (!hotspot->vm && g_get_monotonic_time() >= hotspot->next_try_us)
        try_to_open(hotspot);
    return hotspot->vm;
}

static const char *describe(struct runtime *runtime)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    const struct vm *vm = known_vm(runtime);
    if (!vm || !vm->version)
        return "HotSpot";
    g_snprintf(hotspot->description, sizeof(hotspot->description), "HotSpot %u", vm->version);
    return hotspot->description;
}

static void survey_vm(struct runtime *runtime, struct survey *survey)
{
    const struct vm *vm = started_vm(runtime);
    if (vm)
        findings_read(&hotspot_of(runtime)->findings, vm, survey);
}

static const char *site_category(struct runtime *runtime, const struct site_key *key,
                                 const struct backtrace *backtrace)
{
    return sites_category(hotspot_of(runtime)->tag_names, known_vm(runtime), key, backtrace);
}

static void correct(struct runtime *runtime, struct process_snapshot *process,
                    struct ledger *ledger)
{
    const struct vm *vm = known_vm(runtime);
    if (vm)
        corrections_apply(&hotspot_of(runtime)->findings, vm, ledger, process);
    else
        process_snapshot_note(process, "This JVM had not started, or could not be read, so its "
                                       "memory has no NMT categories.");
}

static void notice(struct runtime *runtime, uint64_t address)
{
    arenas_notice(hotspot_of(runtime)->findings.arenas, address);
}

static bool find_rule(struct runtime *runtime, uint64_t address, union rule *rule)
{
    const struct vm *vm = started_vm(runtime);
    return vm && rules_find(vm, address, rule);
}

static const GPtrArray *name_frame(struct runtime *runtime, const struct raw_frame *frame,
                                   uint32_t epoch)
{
    const struct vm *vm = known_vm(runtime);
    return vm ? frames_name(hotspot_of(runtime)->frames, vm, *frame, epoch) : NULL;
}

const struct runtime_type HOTSPOT_RUNTIME = {
    .open = open_hotspot,
    .free = free_hotspot,
    .describe = describe,
    .survey = survey_vm,
    .site_category = site_category,
    .correct = correct,
    .find_points = points_find,
    .notice = notice,
    .find_rule = find_rule,
    .name_frame = name_frame,
};
