/* Names for kernel frames. */
#pragma once

#include "snapshot/frame.h"
#include "symbols/addresses.h"

/* Stores a new frame for each address, from the text of /proc/kallsyms. The descriptor may be -1.
 */
void kallsyms_name(int fd, struct addresses addresses, struct frame **frames);

/* How many of the innermost frames are there only because we trace. */
size_t kallsyms_count_tracing_frames(struct frame *const *frames, size_t depth);
