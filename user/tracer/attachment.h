/* The uprobes of one process: kept in step with its modules, its threads and its level. For the
 * event loop's use. */
#pragma once

#include "probe/uprobes.h"
#include "tracer/image.h"

struct attachment;

/* With probe_exit, the process is held when it calls _exit. */
struct attachment *attachment_new(struct probes *probes, struct process_state *state,
                                  bool probe_exit);
void attachment_free(struct attachment *attachment);

/* Probes the image's modules that are not probed yet. The first failure is returned, and noted in
 * the image's reports. A process that has exited is no failure. */
bool attachment_update(struct attachment *attachment, struct image *image, GError **error);
void attachment_remove_all(struct attachment *attachment);

/* From the first call on, no allocator is probed, and only the sampler is: this one, or for NULL
 * none yet. The part is copied, and its entry borrowed. */
void attachment_set_sampler(struct attachment *attachment, const struct part *sampler);

/* Whether an exec by the main thread leaves the probes working. */
bool attachment_survives_exec(const struct attachment *attachment);

/* Each of these puts the probes back if need be, and returns true if calls went unseen. */
bool attachment_replace_anchor(struct attachment *attachment, struct image *image);
/* Looks for the breakpoints in the process, and drops the probes of modules that are gone. */
bool attachment_verify(struct attachment *attachment, struct image *image);

void attachment_sweep(struct attachment *attachment);
