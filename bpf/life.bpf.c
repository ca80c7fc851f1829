/* The life of a process: fork, exec and exit. */

#include "code.h"

#define SIGTTOU 22
#define SIG_IGN ((void *)1)

char LICENSE[] SEC("license") = "GPL";

struct shared_state shared;

static __always_inline __u32 follow_child(struct process_state *parent, __u32 pid)
{
    __u32 slot = 0;
    if (!pid || bpf_map_pop_elem(&free_slots, &slot))
        return NO_SLOT;
    __u32 id = new_id();
    *process_in(slot) = (struct process_state){.pid = pid,
                                               .serial = id,
                                               .space = id,
                                               .watch = parent->watch,
                                               .follow_children = true,
                                               .hold = parent->hold_children,
                                               .hold_children = parent->hold_children};
    if (!bpf_map_update_elem(&slots_by_pid, &pid, &slot, BPF_ANY))
        return slot;
    bpf_map_push_elem(&free_slots, &slot, 0);
    return NO_SLOT;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(process_fork, struct task_struct *parent, struct task_struct *child)
{
    __u32 *slot = slot_of(parent);
    if (!slot || child->tgid == parent->tgid)
        return 0;
    struct process_state *process = process_in(*slot);
    bool shares_memory = child->mm == parent->mm;
    if (shares_memory && !process->follow_children)
        return 0;

    struct life_event *life = begin_life_event(*slot, EVENT_FORK);
    /* Linux 6.1's verifier loses track of a reservation that is tested twice. */
    if (!life) {
        if (process->follow_children)
            count_loss(process, &process->lost_children);
        return 0;
    }
    __u32 pid = pid_of(child);
    __u32 child_slot = process->follow_children ? follow_child(process, pid) : NO_SLOT;
    if (child_slot == NO_SLOT && process->follow_children)
        count_loss(process, &process->lost_children);
    life->pid = pid;
    life->child_slot = child_slot;
    life->space = process_in(child_slot)->space;
    life->shares_memory = shares_memory;
    bpf_ringbuf_submit(life, BPF_RB_FORCE_WAKEUP);
    return 0;
}

/* A shell with job control would take a child's stop for the user's, and move on. Such a shell
 * gives its jobs process groups of their own, and an interactive one ignores SIGTTOU. */
static __always_inline bool is_under_job_control(struct task_struct *task)
{
    struct task_struct *parent = task->real_parent;
    return task->signal->pids[PIDTYPE_PGID] != parent->signal->pids[PIDTYPE_PGID] ||
           parent->sighand->action[SIGTTOU - 1].sa.sa_handler == SIG_IGN;
}

static long send_vma(struct task_struct *task, struct vm_area_struct *vma, const __u32 *slot)
{
    struct file_code range = {vma->vm_start, vma->vm_end, vma->vm_pgoff * settings.page_size,
                              false};
    send_code(*slot, BPF_CORE_READ(vma, vm_file), &range);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(process_exec, struct task_struct *task, int old_key)
{
    __u32 *found = slot_of(task);
    if (!found)
        return 0;
    __u32 slot = *found, key = old_key;
    struct process_state *process = process_in(slot);
    forget_thread(key);
    if (process->hold && slot_of(task->real_parent) && is_under_job_control(task))
        process->hold = false;
    process->hold_children = false;
    bool hold = should_hold(process);

    struct life_event *life = begin_life_event(slot, EVENT_EXEC);
    process->space = new_id();
    process->execs++;
    if (!life)
        return 0;
    life->space = process->space;
    life->execs = process->execs;
    life->by_other_thread = old_key != task->pid;
    life->will_hold = hold;
    bpf_get_current_comm(life->name, sizeof life->name);
    bpf_ringbuf_submit(life, BPF_RB_FORCE_WAKEUP);

    /* The program, and the dynamic linker where it starts. */
    bpf_find_vma(task, task->mm->start_code, send_vma, &slot, 0);
    __u64 entry = arch_user_registers((struct pt_regs *)bpf_task_pt_regs(task)).pc;
    bpf_find_vma(task, entry, send_vma, &slot, 0);
    if (hold)
        hold_process(slot, false);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(thread_exit, struct task_struct *task)
{
    __u32 pid = pid_of(task), key = task->pid;
    __u32 *found = bpf_map_lookup_elem(&slots_by_pid, &pid);
    /* The last of its threads may have taken the process off the list already. */
    forget_thread(key);
    if (!found)
        return 0;
    __u32 slot = *found;
    struct process_state *process = process_in(slot);
    if (BPF_CORE_READ(task, signal, oom_mm))
        process->oom_killed = true;

    if (task->signal->live.counter == 0) {
        /* Here, and not from user space, so that the pid's next owner is never traced. */
        process->exited = true;
        bpf_map_delete_elem(&slots_by_pid, &pid);
    } else if (tid_of(task) == process->anchor && !(task->signal->flags & SIGNAL_GROUP_EXIT)) {
        struct life_event *life = begin_life_event(slot, EVENT_ANCHOR_EXIT);
        if (life)
            bpf_ringbuf_submit(life, BPF_RB_FORCE_WAKEUP);
    }
    return 0;
}
