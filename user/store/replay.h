/* `nmt-bpf report`: one report from a recording, to the usual outputs. */
#pragma once

#include "report/options.h"

/* Moments are as for recording_find(). All but `path` may be NULL. */
struct replay_request {
    char *path;
    char *at;        /* by default the last snapshot */
    char *base_path; /* another recording, to show the difference from */
    char *since;     /* the baseline's moment, in base_path if there is one */
    bool list;       /* print the snapshots' times in place of a report */
};

bool replay(const struct replay_request *request, const struct report_options *options,
            GError **error);
