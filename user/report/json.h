/* The JSON report, for a format that adds members of its own to each process. */
#pragma once

#include "report/format.h"

struct encoder {
    FILE *out;
    GHashTable *encoded; /* from the address of a frame or a string to its JSON */
};

/* The JSON of one of the snapshot's strings, or of NULL. The encoder owns it. */
const char *json_encode_string(struct encoder *encoder, const char *text);

/* Writes more members, each after a comma. */
typedef void json_extension(struct encoder *encoder, const struct process_snapshot *process);

void json_write_with(FILE *out, const struct snapshot *snapshot,
                     const struct report_options *options, json_extension *extend);
