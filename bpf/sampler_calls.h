/* The probes of the sampler that --inject puts into a process. It has done the choosing. */
#pragma once

#include "calls.h"
#include "site.h"

static __always_inline void sampler_call(const struct caller *caller, const struct pt_regs *regs,
                                         struct call_probe probe, __u64 block)
{
    if (probe.count != EVENT_ALLOCATE) {
        send_address(caller, probe.count, 0, block);
        return;
    }
    __u64 size = arch_register(regs, probe.size);
    if (size < settings.min_size || size > settings.max_size)
        return;
    struct site_facts facts = {.source = SOURCE_CALL, .allocator = probe.allocator};
    __u64 site = find_site(caller, facts, arch_user_registers(regs), START_AT_RETURN, NULL);
    send_memory(caller,
                (struct memory_event){event_from(caller, EVENT_ALLOCATE, 0), block, size, site});
}
