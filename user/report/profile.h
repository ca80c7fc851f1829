/* What the formats that draw stacks have in common: how much a site weighs, and what stands at the
 * root of its stack. */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

/* By --weight and --ignore-free. */
uint64_t profile_weight(const struct site *site, const struct report_options *options);

/* How many of the site's frames to show. Level summary promises none. */
uint32_t profile_depth(const struct process_snapshot *process, const struct site *site);

/* Returns the printable labels that go outside a site's outermost frame, outermost first:
 *
 *   [name pid=N]   if `name_process` is set
 *   [name tid=N]   if sites are split by thread
 *   [pooled]       if another site or category already counts its memory
 *   [truncated]    if its outer frames are missing; or [CATEGORY] if it has no frames to show
 *
 * A difference between two runs leaves out the numbers, which they would not share. */
GPtrArray *profile_roots(const struct process_snapshot *process, const struct site *site,
                         bool name_process, const struct report_options *options);

/* Whether the snapshot or its baseline has more than one process. */
bool profile_has_many_processes(const struct snapshot *snapshot,
                                const struct report_options *options);

/* Returns the function, or else module+0xoffset, as printable text. */
char *profile_frame_name(const struct frame *frame);
