/* Tells user space where code comes and goes, and holds a launched process meanwhile. */
#pragma once

#include "state.h"

#define MAX_PATH_PARTS 128
#define SIGSTOP 19

static __always_inline struct life_event *begin_life_event(__u32 slot, enum event_kind kind)
{
    struct process_state *process = process_in(slot);
    struct life_event *life = bpf_ringbuf_reserve(&ring, sizeof *life, 0);
    if (!life) {
        count_loss(process, &process->lost_ranges);
        return NULL;
    }
    *life = (struct life_event){.event = {.kind = kind, .slot = slot}, .pid = process->pid};
    return life;
}

/* Another thread would see its system call fail with EINTR, so only a lone one is held. */
static __always_inline bool should_hold(const struct process_state *process)
{
    return shared.may_hold && process->hold && bpf_get_current_task_btf()->signal->nr_threads == 1;
}

/* The signal goes only with an event to undo it, and before that event can be read. */
SUBPROGRAM void hold_process(__u32 slot, bool exiting)
{
    struct life_event *life = begin_life_event(slot, EVENT_HELD);
    if (!life)
        return;
    life->exiting = exiting;
    bpf_send_signal(SIGSTOP);
    bpf_ringbuf_submit(life, BPF_RB_FORCE_WAKEUP);
}

struct path_walk {
    struct code_event *code;
    struct dentry *dentry;
    struct vfsmount *mount;
};

static long append_path_part(__u32 index, struct path_walk *walk)
{
    struct dentry *dentry = walk->dentry;
    struct vfsmount *vfsmount = walk->mount;
    struct fs_struct *fs = bpf_get_current_task_btf()->fs;
    if (dentry == BPF_CORE_READ(fs, root.dentry) && vfsmount == BPF_CORE_READ(fs, root.mnt))
        return 1;
    if (dentry == BPF_CORE_READ(vfsmount, mnt_root)) {
        __u64 offset = bpf_core_field_offset(struct mount, mnt);
        struct mount *mount = (void *)vfsmount - offset, *parent = BPF_CORE_READ(mount, mnt_parent);
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = (void *)parent + offset;
        return parent == mount;
    }
    struct code_event *code = walk->code;
    __u64 used = code->path_size;
    if (used >= MAX_PATH_BYTES)
        return 1;
    long size =
        bpf_probe_read_kernel_str(code->path + used, 256, BPF_CORE_READ(dentry, d_name.name));
    code->path_size += size > 0 ? size : 0;
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    return walk->dentry == dentry;
}

struct file_code {
    __u64 start, end, offset;
    bool shared;
};

SUBPROGRAM void send_code(__u32 slot, struct file *file, const struct file_code *range)
{
    struct code_event *code = bpf_ringbuf_reserve(&ring, sizeof *code, 0);
    if (!code) {
        count_loss(process_in(slot), &process_in(slot)->lost_ranges);
        return;
    }
    code->event = (struct event_header){.kind = EVENT_CODE, .slot = slot};
    code->start = range->start;
    code->end = range->end;
    code->offset = range->offset;
    code->shared = range->shared;
    code->inode = BPF_CORE_READ(file, f_inode, i_ino);
    code->path_size = 0;
    struct path_walk walk = {code, BPF_CORE_READ(file, f_path.dentry),
                             BPF_CORE_READ(file, f_path.mnt)};
    bpf_loop(MAX_PATH_PARTS, append_path_part, &walk, 0);
    bpf_ringbuf_submit(code, BPF_RB_FORCE_WAKEUP);
}

/* The event takes its place in the ring first, so that none from the new space comes before it. */
SUBPROGRAM void send_code_gone(__u32 slot, __u64 start, __u64 end)
{
    struct life_event *life = begin_life_event(slot, EVENT_CODE_GONE);
    __u32 space = new_id();
    process_in(slot)->space = space;
    if (!life)
        return;
    life->start = start;
    life->end = end;
    life->space = space;
    bpf_ringbuf_submit(life, BPF_RB_FORCE_WAKEUP);
}
