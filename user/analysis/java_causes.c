#include "analysis/java_causes.h"

/* The native method and the JDK's wrappers of it. Further out, a method is only a bystander. */
#define JAVA_FRAMES 3

static const struct {
    const char *function, *words;
} causes[] = {
    {"java.util.zip.Deflater.init",
     "These are Deflaters that were never ended: call end(), or close the stream that made them"},
    {"java.util.zip.Inflater.in*",
     "These are Inflaters that were never ended: call end(), or close the stream that made them"},
    {"java.nio.DirectByteBuffer.<init>",
     "These are direct buffers, which are freed only once a collection finds them unreachable; "
     "-XX:MaxDirectMemorySize limits them"},
    {"sun.nio.ch.*.map0",
     "These are mapped files, which are unmapped only once a collection finds them unreachable"},
    {"java.lang.ClassLoader.defineClass*",
     "The JVM keeps defining classes; if it is past its start, look for a leak of class loaders"},
    {"jvmti_Allocate", "The agent never hands these blocks to JVMTI's Deallocate"},
};

const char *java_cause_of(const struct backtrace *backtrace)
{
    unsigned java_frames = 0;
    for (uint32_t depth = 0; depth < backtrace->depth && java_frames < JAVA_FRAMES; depth++) {
        const struct frame *frame = backtrace->frames[depth];
        java_frames += frame->kind == FRAME_JAVA;
        for (size_t i = 0; frame->function && i < G_N_ELEMENTS(causes); i++)
            if (g_pattern_match_simple(causes[i].function, frame->function))
                return causes[i].words;
    }
    return NULL;
}

const char *java_bound_of_category(const struct process_snapshot *process, const char *category)
{
    static const struct {
        const char *category, *words;
    } bounds[] = {
        {CATEGORY_JAVA_HEAP, "-Xmx bounds it"},
        {"GC", "it grows with the heap, which -Xmx bounds"},
        {"Code", "-XX:ReservedCodeCacheSize bounds it"},
    };
    for (size_t i = 0; process->runtime && i < G_N_ELEMENTS(bounds); i++)
        if (g_strcmp0(category, bounds[i].category) == 0)
            return bounds[i].words;
    return NULL;
}

const char *java_bound_of_site(const struct process_snapshot *process, const struct site *site)
{
    const char *bound =
        site->kind == SITE_MALLOC ? NULL : java_bound_of_category(process, site->category);
    for (uint32_t i = 0; !bound && process->runtime && i < site->backtrace->depth; i++)
        if (g_strcmp0(site->backtrace->frames[i]->function,
                      "CompileBroker::compiler_thread_loop") == 0)
            bound = "the JIT compiler should come to rest as the JVM warms up";
    return bound;
}
