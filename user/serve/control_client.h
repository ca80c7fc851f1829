/* The asking side of a tracer's control socket. */
#pragma once

#include "serve/control_address.h"

#include <stdio.h>

struct found_tracer {
    struct control_address address;
    pid_t pid;
};

/* Finds the tracer that traces the pid or has it, or with pid 0 the only tracer. */
bool control_find(pid_t pid, struct found_tracer *tracer, GError **error);

/* Sends a request line and writes the answer to out. The tracer's refusal becomes the error. */
bool control_ask(const struct control_address *address, const char *request, FILE *out,
                 GError **error);
