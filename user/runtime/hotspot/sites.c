#include "runtime/hotspot/sites.h"

#include "runtime/hotspot/names.h"

#include <fnmatch.h>
#include <string.h>

/* The VM passes no tag with most mappings. The innermost function that matches decides. */
static const struct {
    const char *pattern, *category;
} mappers[] = {
    {"@(G1|PS|ParallelCompact|ParallelScavenge|ParMark|Serial|Shenandoah|CMS)*::*", NMT_GC},
    {"@(CardTable|BlockOffset|ObjectStartArray|ConcurrentMark|GenCollectedHeap)*::*", NMT_GC},
    {"[XZ][[:upper:]][[:lower:]]*::*", NMT_GC},
    {"Universe::initialize_heap*", NMT_GC},
    {"SafepointMechanism::*", NMT_SAFEPOINT},
    {"Jfr*::*", NMT_TRACING},
    {"@(PerfMemory::|initialize_assert_poison)*", NMT_INTERNAL},
};

static bool is_named(const struct frame *frame, const char *pattern)
{
    return frame->function && fnmatch(pattern, frame->function, FNM_EXTMATCH) == 0;
}

static bool is_in_vm(const struct frame *frame)
{
    return g_strcmp0(frame->module, "libjvm.so") == 0;
}

static bool is_system_call(const struct frame *frame)
{
    return frame->kind == FRAME_KERNEL || (!is_in_vm(frame) && is_named(frame, "*mmap*"));
}

static const char *mapping_category(const struct backtrace *backtrace)
{
    uint32_t depth = 0;
    while (depth < backtrace->depth && is_system_call(backtrace->frames[depth]))
        depth++;
    for (; depth < backtrace->depth && is_in_vm(backtrace->frames[depth]); depth++)
        for (size_t i = 0; i < G_N_ELEMENTS(mappers); i++)
            if (is_named(backtrace->frames[depth], mappers[i].pattern))
                return mappers[i].category;
    return NULL;
}

/* The index of the first frame outside the VM, or the depth. */
static uint32_t leave_vm(const struct backtrace *backtrace)
{
    uint32_t depth = 0;
    while (depth < backtrace->depth && is_in_vm(backtrace->frames[depth]))
        depth++;
    return depth;
}

static bool is_unsafe_allocation(const struct backtrace *backtrace)
{
    uint32_t caller = leave_vm(backtrace);
    return caller < backtrace->depth &&
           is_named(backtrace->frames[caller], "@(sun|jdk.internal).misc.Unsafe.*llocateMemory*");
}

const char *sites_unsafe_category(const struct vm *vm)
{
    return vm->version >= 11 ? NMT_OTHER : NMT_INTERNAL;
}

const char *sites_category(const GPtrArray *tag_names, const struct vm *vm,
                           const struct site_key *key, const struct backtrace *backtrace)
{
    if (key->kind == SITE_MMAP)
        return mapping_category(backtrace);
    if (key->kind != SITE_MALLOC)
        return NULL;
    if (backtrace->depth && backtrace->frames[0]->kind == FRAME_JAVA && !key->tag)
        return CATEGORY_FOREIGN_CALLS;
    /* A tag is left over if its own call to malloc came before the probe there was in. */
    if (backtrace->depth && !is_in_vm(backtrace->frames[0]))
        return NULL;
    if (key->tag && key->tag <= tag_names->len)
        return tag_names->pdata[key->tag - 1];
    /* Without symbols there are no tags, but this one is known from the Java frames. */
    if (vm && !tag_names->len && is_unsafe_allocation(backtrace))
        return sites_unsafe_category(vm);
    return NULL;
}

bool sites_is_direct_buffer(const struct backtrace *backtrace)
{
    if (!is_unsafe_allocation(backtrace))
        return false;
    uint32_t depth = leave_vm(backtrace);
    while (depth < backtrace->depth && is_named(backtrace->frames[depth], "*.misc.Unsafe.*"))
        depth++;
    return depth < backtrace->depth &&
           is_named(backtrace->frames[depth], "java.nio.DirectByteBuffer.<init>");
}

/* The VM's own blocks come through AllocateHeap. Only those for an agent, whether from Allocate or
 * as the result of a call such as GetClassSignature, go from JVMTI's code straight to os::malloc.
 */
const char *sites_agent(const struct backtrace *backtrace)
{
    uint32_t depth = 0, caller = leave_vm(backtrace);
    while (depth < caller && is_named(backtrace->frames[depth], "os::malloc*"))
        depth++;
    if (depth == caller ||
        !is_named(backtrace->frames[depth], "@(JvmtiEnv|JvmtiEnvBase|ResourceTracker)::*"))
        return NULL;
    /* Some calls are answered on the VM's own thread, where no agent is on the stack. */
    bool by_agent = caller < backtrace->depth && is_named(backtrace->frames[caller - 1], "jvmti_*");
    return by_agent && backtrace->frames[caller]->module ? backtrace->frames[caller]->module
                                                         : "unknown agent";
}
