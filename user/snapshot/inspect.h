/* A snapshot of a process that nobody traces, made from /proc and its runtimes with no BPF. */
#pragma once

#include "analysis/rules.h"
#include "snapshot/snapshot.h"

/* Returns a new snapshot of the one process, with its map and categories and no sites. */
struct snapshot *inspect_process(pid_t pid, const struct category_rules *rules, GError **error);
