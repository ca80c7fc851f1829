/* The command line, as one value. */
#pragma once

#include "allocators/allocators.h"
#include "analysis/suppressions.h"
#include "base/kinds.h"
#include "report/options.h"
#include "serve/web_address.h"
#include "store/replay.h"
#include "target/scope.h"

enum command {
    COMMAND_TRACE,
    COMMAND_MAP,
    COMMAND_CTL,
    COMMAND_CHECK,
    COMMAND_REPORT,
};

struct config {
    enum command command;

    GArray *pids;  /* pid_t */
    char **launch; /* the argument vector of a command to start, or NULL */
    bool children;
    bool kernel;
    struct scope_request scope;
    unsigned suspects; /* how many of the scope's processes to trace at once; 0 for all */

    enum level level;
    uint64_t interval_ms;
    uint64_t duration_ms, report_count; /* 0 for no limit */
    uint64_t older_ms;
    uint64_t min_size, max_size;
    uint64_t sample_bytes; /* 0 for every call */
    bool inject;
    double max_overhead; /* in percent; 0 for no budget */
    bool list_blocks, print_events;
    char *categories_path;

    char *allocator_path, *symbols_prefix;
    GArray *pools; /* struct pool_spec */
    uint64_t max_memory, ring_size;

    uint64_t dump_every, dump_at_rss; /* in bytes; 0 for never */
    bool fail_on_leak;
    uint64_t allowed_leak;
    struct suppressions *suppressions; /* or NULL */

    union web_address listen;

    char **request; /* the words for a running tracer: an action, then its settings */

    struct replay_request replay;
    struct report_options report;
};

/* Prints the help or the version and exits if asked to. Bad usage is an ERROR_USAGE. */
struct config *config_parse(int argc, char **argv, GError **error);
void config_free(struct config *config);

/* Whether there is a target besides the kernel. */
bool config_has_processes(const struct config *config);

/* What is left of --max-memory after the tracer's fixed needs. */
uint64_t config_spare_memory(const struct config *config);
