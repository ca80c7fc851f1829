#include "unwind/site_stack.h"

void site_stack_locate_kernel(const struct site_event *site, GArray *locations)
{
    for (unsigned i = 0; i < site->facts.kernel_depth; i++) {
        struct location location = {.kind = FRAME_KERNEL, .address = site->kernel_frames[i] - 1};
        g_array_append_val(locations, location);
    }
}

bool site_stack_locate_user(const struct site_event *site, struct unwinder *unwinder,
                            GArray *locations)
{
    const struct raw_frame *frames = (const void *)(site + 1);
    struct sent_walk sent = {&site->walk, frames, (const char *)(frames + site->walk.depth),
                             site->copy_address, site->copy_size};
    return !unwinder || unwinder_finish(unwinder, &sent, locations);
}

const struct stack *site_stack_intern(struct stack_table *stacks, struct ledger_budget *budget,
                                      const GArray *locations, bool complete)
{
    uint64_t bytes = stack_table_bytes(stacks);
    bool may_add = ledger_budget_admits_site(budget);
    const struct stack *stack =
        stack_table_intern(stacks, (void *)locations->data, locations->len, complete, may_add);
    __atomic_add_fetch(&budget->used, stack_table_bytes(stacks) - bytes, __ATOMIC_RELAXED);
    return stack;
}
