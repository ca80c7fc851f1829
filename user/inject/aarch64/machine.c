/* --inject is refused here, so nothing but machine_get() is ever called. */
#include "inject/machine.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

const struct machine *machine_get(void)
{
    return NULL;
}

bool machine_view(pid_t thread, struct thread_view *view)
{
    g_assert_not_reached();
}

bool machine_end_call(pid_t thread)
{
    g_assert_not_reached();
}

bool machine_set_result(pid_t thread, long result)
{
    g_assert_not_reached();
}

struct saved_thread *machine_save(pid_t thread, GError **error)
{
    g_assert_not_reached();
}

bool machine_restore(const struct saved_thread *saved)
{
    g_assert_not_reached();
}

void machine_forget(struct saved_thread *saved)
{
    g_assert_not_reached();
}

GBytes *machine_signal_frame(const struct saved_thread *saved, uint64_t mask,
                             uint64_t signal_return, uint64_t *address)
{
    g_assert_not_reached();
}

bool machine_prepare_call(const struct saved_thread *saved, uint64_t call_and_return,
                          uint64_t signal_return, uint64_t frame, const struct system_call *call)
{
    g_assert_not_reached();
}
