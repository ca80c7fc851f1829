/* Raw frames in generated code into Java frames. It must be done at once, since methods are
 * unloaded and recompiled. For one thread's use. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "walk_state.h"

struct frames;

struct frames *frames_new(void);
void frames_free(struct frames *frames);

/* Returns a borrowed array of struct frame, innermost first, or NULL if the frame is outside the
 * code cache. It is empty for the VM's stubs. Equal frames are one pointer, whether the method was
 * interpreted, compiled or inlined, so that a site stays one site while its code warms up. The
 * epoch is that of the frame's walk. */
const GPtrArray *frames_name(struct frames *frames, const struct vm *vm, struct raw_frame raw,
                             uint32_t epoch);
