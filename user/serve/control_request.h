/* What a client asks of a tracer. On the socket it is one line of words, as typed:
 *
 *     detail.diff scale=MB pid=4242
 *
 * The answer is "ok SIZE" or "error SIZE" on a line, and then that many bytes of text. */
#pragma once

#include "report/format.h"

#define CONTROL_MAX_REQUEST 1024

enum action {
    ACTION_SUMMARY,
    ACTION_DETAIL,
    ACTION_BASELINE,
    ACTION_SUMMARY_DIFF,
    ACTION_DETAIL_DIFF,
    ACTION_STATISTICS,
    ACTION_SHUTDOWN,
    ACTION_MAP,
    ACTION_PIDS,
    ACTION_LEVEL,
};

struct request {
    enum action action;
    enum level level;
    pid_t pid; /* 0 for every process */
    const struct format *format;
    uint64_t scale;
    int64_t top; /* -1 unless given */
};

/* Bad words are an ERROR_USAGE. */
bool request_parse(const char *line, struct request *request, GError **error);

/* Writes the answer to a request for figures. Only a difference uses the baseline. */
bool request_answer(const struct request *request, const struct snapshot *snapshot,
                    const struct snapshot *baseline, const struct report_options *defaults,
                    FILE *out, GError **error);
