/* How reports look, and where they go. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct snapshot;
struct timeline;

/* What makes a stack wide in a profile. */
enum weighting {
    WEIGHT_BYTES,
    WEIGHT_COUNT,
    WEIGHT_RESIDENT,
};

struct report_options {
    const char *format; /* for the terminal */
    GPtrArray *files;   /* paths */
    unsigned top;
    bool top_given; /* else each format picks how many sites and frames to show */
    uint64_t scale; /* bytes per unit; 0 lets the format choose */
    bool threads;
    bool ignore_free;
    bool hide_native;
    bool hide_addresses; /* of mappings, from readers who should not learn where ASLR put them */
    enum weighting weight;
    bool replaying;                  /* from a recording: one report, and no tracer to stop */
    const struct timeline *timeline; /* for the HTML chart, or NULL; outputs keep their own */
    bool summary_only;               /* leave out the sites, whatever the level */
    const struct snapshot *baseline; /* what to show differences from, or NULL */
    bool pair_by_name;               /* the baseline is of another run, so pids mean nothing */
};
