#include "tracer/event_log.h"

#include <glib.h>
#include <stdbool.h>

static const struct {
    const char *word;
    bool has_address, has_size;
} lines[] = {
    [EVENT_FREE] = {"free", true, false},
    [EVENT_HOLD_BLOCK] = {"realloc from", true, false},
    [EVENT_RESTORE_BLOCK] = {"realloc failed", false, false},
    [EVENT_RESTORE_RANGE] = {"unmap failed", false, false},
    [EVENT_ALLOCATE] = {"alloc", true, true},
    [EVENT_REALLOCATE] = {"realloc to", true, true},
    [EVENT_HOLD_RANGE] = {"unmap", true, true},
    [EVENT_MOVE_RANGE] = {"remap to", true, true},
    [EVENT_MAP] = {"map", true, true},
    [EVENT_PROTECT] = {"protect", true, true},
    [EVENT_TOUCH] = {"touch", true, true},
    [EVENT_DISCARD] = {"discard", true, true},
    [EVENT_KERNEL_FREE] = {"kernel free", true, false},
    [EVENT_KERNEL_ALLOCATE] = {"kernel alloc", true, true},
};

void event_log_write(FILE *log, pid_t pid, const struct event_header *event)
{
    if (event->kind >= G_N_ELEMENTS(lines) || !lines[event->kind].word)
        return;
    flockfile(log);
    fprintf(log, "pid %d tid %u %s", pid, event->tid, lines[event->kind].word);
    if (lines[event->kind].has_address)
        fprintf(log, " 0x%llx", ((const struct address_event *)event)->address);
    if (lines[event->kind].has_size)
        fprintf(log, " size %llu", ((const struct memory_event *)event)->size);
    fputc('\n', log);
    funlockfile(log);
}
