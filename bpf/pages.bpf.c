/* Page faults, at level minimal. A fault says who touched a page; pagemap says later whether the
 * page is resident. */

#include "cost.h"
#include "site.h"

static __always_inline void on_fault(__u64 address, void *kernel_context)
{
    struct caller caller;
    if (!arch_is_user_address(address) || !find_caller(&caller, WATCH_PAGES))
        return;
    __u64 began = begin_hit(&caller);
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 site = find_site(&caller, (struct site_facts){.source = SOURCE_FAULT},
                           arch_user_registers(regs), START_AT_INSTRUCTION, kernel_context);
    send_memory(&caller,
                (struct memory_event){event_from(&caller, EVENT_TOUCH, 0),
                                      address & -settings.page_size, settings.page_size, site});
    end_hit(&caller, began, TRAP_NONE);
}

SEC("tp_btf/page_fault_user")
int BPF_PROG(fault_in_user, unsigned long address)
{
    on_fault(address, NULL);
    return 0;
}

SEC("tp_btf/page_fault_kernel")
int BPF_PROG(fault_in_kernel, unsigned long address)
{
    /* Such a fault brings no page in. Our own reads of the stack are among them. */
    if (!bpf_get_current_task_btf()->pagefault_disabled)
        on_fault(address, ctx);
    return 0;
}

/* Where the kernel has no such tracepoints, as on arm64. A fault that brings no page in is not
 * counted, and one in user code has no kernel frames. */
SEC("perf_event")
int counted_fault(struct bpf_perf_event_data *event)
{
    on_fault(event->addr, event);
    return 0;
}
