#include "snapshot/landmarks.h"

#include "snapshot/snapshot.h"
#include "target/module.h"

#include <gelf.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_GUARD_SIZE (1 << 20)

static void label_bss(struct survey *survey, const struct loaded_module *loaded)
{
    g_autoptr(Elf) elf = module_begin_elf(loaded->module);
    g_autofree char *owner = g_strdup_printf("data of %s", module_name(loaded->module));
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t start = loaded->bias + segment.p_vaddr;
        const struct mapping *data = maps_find(survey->mappings, start);
        if (segment.p_type != PT_LOAD || !data || (segment.p_filesz && !data->inode))
            continue;
        survey_label(survey,
                     &(struct label){
                         .start = segment.p_filesz ? page_ceiling(start + segment.p_filesz) : start,
                         .end = start + segment.p_memsz,
                         .category = CATEGORY_EXECUTABLES,
                         .owner = owner,
                     });
    }
}

/* The kernel shows "NUMBER ARGUMENTS... SP PC" for a thread that waits, and stops none for it. */
static uint64_t read_stack_pointer(struct target *target, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("task/%d/syscall", tid);
    g_autofree char *text = target_read_proc(target, path);
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    guint count = g_strv_length(words);
    return count >= 3 ? g_ascii_strtoull(words[count - 2], NULL, 16) : 0;
}

/* Without a guard below it, the mapping may be a heap that the stack was carved from. */
static void label_waiting_thread(struct survey *survey, pid_t tid)
{
    uint64_t pointer = read_stack_pointer(survey->target, tid);
    const struct mapping *stack = maps_find(survey->mappings, pointer);
    const struct mapping *guard = stack ? maps_find(survey->mappings, stack->start - 1) : NULL;
    if (!guard || *stack->path || guard->inode || guard->protection != PROT_NONE ||
        guard->end - guard->start > MAX_GUARD_SIZE)
        return;
    survey_label(survey, &(struct label){.kind = LABEL_STACK,
                                         .start = guard->start,
                                         .end = stack->end,
                                         .category = CATEGORY_THREAD,
                                         .tid = tid});
}

static void label_stacks(struct survey *survey)
{
    g_autoptr(GHashTable) labelled = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < survey->labels->len; i++)
        g_hash_table_add(labelled,
                         GINT_TO_POINTER(g_array_index(survey->labels, struct label, i).tid));
    for (guint i = 0; i < survey->threads->len; i++) {
        pid_t tid = g_array_index(survey->threads, struct thread, i).tid;
        if (!g_hash_table_contains(labelled, GINT_TO_POINTER(tid)))
            label_waiting_thread(survey, tid);
    }
    for (guint i = 0; i < survey->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(survey->mappings, struct mapping, i);
        if (strcmp(mapping->path, "[stack]") == 0)
            survey_label(survey, &(struct label){.kind = LABEL_STACK,
                                                 .start = mapping->start,
                                                 .end = mapping->end,
                                                 .category = CATEGORY_THREAD,
                                                 .owner = "main stack",
                                                 .tid = target_pid(survey->target)});
    }
}

void landmarks_survey(struct survey *survey, const GArray *modules)
{
    for (guint i = 0; modules && i < modules->len; i++)
        label_bss(survey, &g_array_index(modules, struct loaded_module, i));
    label_stacks(survey);
}
