/* The order in which reports show sites. It depends on the sites' own fields alone. */
#pragma once

#include "snapshot/snapshot.h"

/* Orders two struct site, or two structs that start with one: growing ones first, then by growth in
 * resident bytes, with file-backed ones last. */
int rank_compare(const void *left, const void *right);
void rank_sites(struct process_snapshot *process);

/* Whether it maps code or other files. Every program does, and the kernel can drop such pages. */
bool site_is_file_backed(const struct site *site);

/* A new array of the const struct site * that a report shows: those with something live, in rank
 * order, or with ignore_free all that ever allocated, most bytes first. Empty at level summary. */
GPtrArray *rank_shown_sites(const struct process_snapshot *process, bool ignore_free);

/* The part of a site's growth, in bytes per second, that takes up RAM or swap. */
double site_resident_rate(const struct site *site);
