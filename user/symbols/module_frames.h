/* The frames at addresses in a module: asks a reader, and takes in its reply. */
#pragma once

#include "snapshot/frame.h"
#include "symbols/addresses.h"
#include "symbols/debug_files.h"

/* What went wrong with a module before, so that it costs time and a message only once. */
struct module_troubles {
    unsigned passes_lost;
    bool told;
};

/* Stores a new backtrace for each address: the functions inlined there, then the real one. */
void module_frames_name(const struct debug_search *search, const struct module *module,
                        struct module_troubles *troubles, struct addresses addresses,
                        struct backtrace **chains);

/* The same from a reader's reply. Returns how many passes it finished. Sets *problem to a new
 * string if it refused a file. */
unsigned module_frames_parse(const GByteArray *reply, const struct module *module,
                             struct addresses addresses, struct backtrace **chains, char **problem);
