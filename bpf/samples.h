/* --sample: chooses blocks, and remembers them so that only their frees are sent. Without the
 * option every block counts as chosen, and the verifier drops the rest of this code. */
#pragma once

#include "sample_distance.h"
#include "state.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, struct sample_key);
    __type(value, __u8);
} samples SEC(".maps") __weak;

SUBPROGRAM void place_next_mark(struct thread_state *thread)
{
    thread->bytes_to_mark = sample_distance(bpf_get_prandom_u32(), settings.sample_bytes) + 1;
}

/* An empty block stands the chance of one byte, so that it is counted too. */
static __always_inline bool is_chosen(struct thread_state *thread, __u64 size)
{
    if (!settings.sample_bytes)
        return true;
    if (!thread->bytes_to_mark)
        place_next_mark(thread);
    thread->bytes_to_mark -= size >= thread->bytes_to_mark ? thread->bytes_to_mark : size ?: 1;
    return !thread->bytes_to_mark;
}

static __always_inline struct sample_key key_of_sample(const struct caller *caller, __u8 heap,
                                                       __u64 address)
{
    return (struct sample_key){address, caller->thread->serial, caller->process->execs, heap};
}

SUBPROGRAM void remember_sample(const struct caller *caller, __u8 heap, __u64 address)
{
    struct sample_key key = key_of_sample(caller, heap, address);
    __u8 nothing = 0;
    if (settings.sample_bytes && bpf_map_update_elem(&samples, &key, &nothing, BPF_ANY))
        caller->process->has_unlisted_samples = true;
}

/* Returns whether the ledger may have the block. A lookup takes no lock, and a deletion does. */
SUBPROGRAM bool forget_listed_sample(const struct caller *caller, __u8 heap, __u64 address)
{
    struct sample_key key = key_of_sample(caller, heap, address);
    if (!bpf_map_lookup_elem(&samples, &key))
        return caller->process->has_unlisted_samples;
    bpf_map_delete_elem(&samples, &key);
    return true;
}

static __always_inline bool forget_sample(const struct caller *caller, __u8 heap, __u64 address)
{
    return !settings.sample_bytes || forget_listed_sample(caller, heap, address);
}
