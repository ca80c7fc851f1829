/* What the files of this folder share. */
#pragma once

#include "probe/probes.h"

#include "probes.skel.h"

struct probes {
    struct probes_bpf *bpf;
    struct kernel_features features;
    GThreadPool *closers;   /* see uprobes.c */
    GPtrArray *fault_links; /* or NULL */
    GSList *kernel_links;   /* the last to be attached comes first */
};

/* From Linux 6.6, and so newer than the headers that we may be built with. */
#define ATTACH_UPROBE_MULTI 48

struct multi_link_request {
    int program;
    const char *path;
    const uint64_t *offsets, *cookies;
    uint32_t count;
    pid_t pid;
    bool at_return;
};

/* Returns the link's descriptor, or -1 with errno. */
int multi_link_create(const struct multi_link_request *request);

/* Tries each feature with a program that does nothing. Fails if no BPF can be loaded at all. */
bool kernel_features_find(struct kernel_features *features, const struct probe_options *options,
                          GError **error);

/* Chooses the programs of --kernel that are to be loaded: without that option, none. */
bool kernel_hooks_configure(struct probes *probes, const struct probe_options *options,
                            GError **error);

GThreadPool *closers_new(void);
