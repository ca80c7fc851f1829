/* What holding a thread, and having it make a system call, needs to know about a processor. Every
 * thread here is stopped under ptrace by the caller. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* The kernel's private results for an interrupted call, which a tracer can see. */
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

#define CALL_ARGUMENTS 6

struct system_call {
    long number; /* negative for none */
    uint64_t arguments[CALL_ARGUMENTS];
};

struct thread_view {
    uint64_t pc, sp, thread_pointer;
    struct system_call call; /* the one that it is leaving */
    long result;
};

struct byte_pattern {
    const char *bytes;
    size_t size;
};

struct machine {
    uint32_t audit_arch;
    /* Code that every C library has. The first makes a system call and returns, and the second
     * returns from a signal handler. */
    struct byte_pattern call_and_return, signal_return;
};

/* NULL where --inject does not work. */
const struct machine *machine_get(void);

bool machine_view(pid_t thread, struct thread_view *view);
bool machine_set_result(pid_t thread, long result);
/* Makes its result final: from now on the thread is seen as outside any system call. */
bool machine_end_call(pid_t thread);

/* A thread's registers, all of them. */
struct saved_thread;
struct saved_thread *machine_save(pid_t thread, GError **error);
bool machine_restore(const struct saved_thread *saved);
void machine_forget(struct saved_thread *saved);

/* A signal frame that resumes the thread as it was saved, with this signal mask. *address is the
 * top of the room for it, and becomes the place where it belongs. */
GBytes *machine_signal_frame(const struct saved_thread *saved, uint64_t mask,
                             uint64_t signal_return, uint64_t *address);

/* Points the thread at call_and_return, from where it would go on to return through the frame. */
bool machine_prepare_call(const struct saved_thread *saved, uint64_t call_and_return,
                          uint64_t signal_return, uint64_t frame, const struct system_call *call);
