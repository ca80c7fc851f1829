#include "runtime/hotspot/threads.h"

#include "runtime/hotspot/ranges.h"
#include "snapshot/snapshot.h"

#include <string.h>

#define MAX_NAME 256

/* Objects move while we read, so nothing here may fault a page in or be trusted unchecked. */
static uint64_t read_heap(struct survey *survey, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return residency_read(survey->residency, address, &value, size) ? value : 0;
}

/* Generational ZGC keeps an address above four bits of which one is set; that bit says how far. */
static uint64_t remove_colour(const struct vm *vm, uint64_t pointer)
{
    unsigned colour = (pointer >> 12) & 0xf;
    if (!colour || !vm_static(vm, "ZAddressHeapBase", 8))
        return pointer;
    return pointer >> (13 + __builtin_ctz(colour));
}

static uint64_t read_reference(const struct vm *vm, struct survey *survey, uint64_t object,
                               const char *offset_name)
{
    uint64_t offset = vm_static(vm, offset_name, 4);
    if (!object || !offset)
        return 0;
    if (!vm_static(vm, "UseCompressedOops", 1))
        return remove_colour(vm, read_heap(survey, object + offset, 8));
    uint64_t narrow = read_heap(survey, object + offset, 4);
    return narrow ? vm_static(vm, "CompressedOops::_base", 8) +
                        (narrow << (vm_static(vm, "CompressedOops::_shift", 4) & 63))
                  : 0;
}

static char *read_java_string(const struct vm *vm, struct survey *survey, uint64_t string)
{
    uint64_t array = read_reference(vm, survey, string, "java_lang_String::_value_offset");
    uint64_t header = vm_static(vm, "UseCompactObjectHeaders", 1)      ? 8
                      : vm_static(vm, "UseCompressedClassPointers", 1) ? 12
                                                                       : 16;
    uint64_t elements = header == 16 && vm->version < 23 ? 24 : header + 4;
    uint64_t length = array ? read_heap(survey, array + header, 4) : 0;
    uint64_t coder = vm_static(vm, "java_lang_String::_coder_offset", 4);
    gunichar2 text[MAX_NAME];
    uint64_t size = MIN(coder ? length : length * 2, sizeof(text));
    if (!size || !residency_read(survey->residency, array + elements, text, size))
        return NULL;
    if (!coder || read_heap(survey, string + coder, 1))
        return g_utf16_to_utf8(text, (glong)size / 2, NULL, NULL, NULL);

    GString *name = g_string_new(NULL);
    for (uint64_t i = 0; i < size; i++)
        g_string_append_unichar(name, ((uint8_t *)text)[i]);
    return g_string_free(name, FALSE);
}

static char *read_java_name(const struct vm *vm, struct survey *survey, uint64_t thread)
{
    uint64_t object = vm_field(vm, thread, "JavaThread::_threadObj", 8);
    if (object && vm->version >= 16) /* a handle since then */
        object = remove_colour(vm, vm_read(vm, object, 8));
    return read_java_string(vm, survey,
                            read_reference(vm, survey, object, "java_lang_Thread::_name_offset"));
}

/* A collector that stops the world leaves a reading wrong only while it runs, so two that agree are
 * right. Under ZGC a pointer stays stale until it is used, so the kernel's name must agree too. */
static void name_java_thread(const struct vm *vm, struct survey *survey, uint64_t address,
                             struct thread *thread)
{
    g_autofree char *name = read_java_name(vm, survey, address);
    if (!name || g_str_equal(name, thread->name))
        return;
    g_autofree char *again = read_java_name(vm, survey, address);
    if (g_strcmp0(name, again) == 0 &&
        (!vm_static(vm, "UseZGC", 1) || g_str_has_prefix(name, thread->name)))
        survey_name_thread(survey, thread, name);
}

static struct thread *label_stack(const struct vm *vm, struct survey *survey, uint64_t address)
{
    uint64_t os_thread = vm_field(vm, address, "Thread::_osthread", 8);
    pid_t inner_tid = (pid_t)vm_field(vm, os_thread, "OSThread::_thread_id", 4);
    struct thread *thread = inner_tid ? survey_inner_thread(survey, inner_tid) : NULL;
    uint64_t end = vm_field(vm, address, "Thread::_stack_base", 8);
    uint64_t size = vm_field(vm, address, "Thread::_stack_size", 8);
    if (thread && ranges_is_mapped(survey, end - size, size))
        survey_label(survey, &(struct label){.kind = LABEL_STACK,
                                             .start = end - size,
                                             .end = end,
                                             .category = CATEGORY_THREAD,
                                             .tid = thread->tid});
    return thread;
}

static void label_java_thread(const struct vm *vm, struct survey *survey, uint64_t address)
{
    struct thread *thread = label_stack(vm, survey, address);
    if (thread)
        name_java_thread(vm, survey, address, thread);
}

/* No list is longer than the kernel's, which also ends one that was changed under us. */
void threads_label(const struct vm *vm, struct survey *survey)
{
    guint most = survey->threads->len;
    uint64_t thread = vm_static(vm, "Threads::_thread_list", 8);
    for (guint i = 0; thread && i < most; i++) {
        label_java_thread(vm, survey, thread);
        thread = vm_field(vm, thread, "JavaThread::_next", 8);
    }

    uint64_t list = vm_static(vm, "ThreadsSMRSupport::_java_thread_list", 8);
    uint64_t threads = vm_field(vm, list, "ThreadsList::_threads", 8);
    uint64_t length = vm_field(vm, list, "ThreadsList::_length", 4);
    for (uint64_t i = 0; i < MIN(length, most); i++)
        label_java_thread(vm, survey, vm_read(vm, threads + i * 8, 8));

    /* The link is the only field that NonJavaThread adds to Thread. */
    thread = vm_static(vm, "NonJavaThread::_the_list", 8);
    for (guint i = 0; thread && i < most && label_stack(vm, survey, thread); i++)
        thread = vm_read(vm, thread + vm_value(vm, "NamedThread::_name") - 8, 8);
}
