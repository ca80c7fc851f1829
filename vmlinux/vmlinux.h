/* The few kernel types that the probes read. Only names and types matter: the loader finds each
 * field's offset in the running kernel's BTF, so the build needs no kernel headers and no BTF. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

/* Tells libbpf's headers to use the kernel's names for registers. */
#define __VMLINUX_H__

#include "kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

enum pid_type {
    PIDTYPE_PID,
    PIDTYPE_TGID,
    PIDTYPE_PGID
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct inode {
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end, vm_pgoff;
    struct file *vm_file;
};

struct xol_area {
    unsigned long vaddr;
};

struct uprobes_state {
    struct xol_area *xol_area;
};

struct mm_struct {
    unsigned long exec_vm, start_code, start_stack, brk;
    struct uprobes_state uprobes_state;
};

struct return_instance {
    unsigned long stack, orig_ret_vaddr;
    struct return_instance *next;
};

struct uprobe_task {
    struct return_instance *return_instances;
};

struct signal_struct {
    atomic_t live;
    int nr_threads;
    unsigned int flags;
    struct pid *pids[4];
    struct mm_struct *oom_mm;
};

struct sigaction {
    void *sa_handler;
};

struct k_sigaction {
    struct sigaction sa;
};

struct sighand_struct {
    struct k_sigaction action[64];
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int flags;
    unsigned int in_execve : 1;
    int pid, tgid;
    char comm[16];
    int pagefault_disabled;
    struct mm_struct *mm;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
    struct sighand_struct *sighand;
    struct uprobe_task *utask;
    struct thread_struct thread;
};

struct bpf_perf_event_data {
    __u64 addr;
};

struct kmem_cache {
    unsigned int size;
    const char *name;
};

/* Only its size is asked for. */
struct page {
    unsigned long flags;
};

enum pageflags {
    PG_head
};

struct linux_binprm;

#pragma clang attribute pop

#define SIGNAL_GROUP_EXIT 0x4
