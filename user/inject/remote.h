/* Has a held thread make system calls, in such a way that it needs us at no point to get back to
 * its work. It makes each with the C library's own instructions, and from there would return
 * through a signal frame that we leave on its stack, which restores its registers and its mask. */
#pragma once

#include "inject/hold.h"
#include "inject/linkage.h"

/* Where the two patterns of struct machine are in the process. */
struct gadgets {
    uint64_t call_and_return, signal_return;
};

bool gadgets_find(struct gadgets *gadgets, const struct linkage *linkage, GError **error);

struct remote {
    struct target *target;
    struct waiter waiter;
    struct gadgets gadgets;
    /* The rest is private. */
    struct saved_thread *saved;
    uint64_t frame, mask;
    bool diverted;
    bool lost; /* it has died, or will return by itself */
};

/* Writes the frame and the text to unused stack, and changes nothing else. */
enum outcome remote_begin(struct remote *remote, const char *text, uint64_t *text_address,
                          GError **error);
/* Puts the thread back as it was. Call it whether remote_begin() succeeded or not. */
void remote_end(struct remote *remote);

bool remote_may_call(const struct remote *remote, struct system_call call);
/* The call's result, or minus its errno; EPERM if seccomp would not allow it. */
long remote_call(struct remote *remote, struct system_call call);

/* The process's memory, for pwrite. It reaches read-only pages, and never a later program's. */
int remote_open_memory(struct target *target);
