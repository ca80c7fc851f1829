/* The order in which reports show sites. It depends on the sites' own fields alone. */
#pragma once

#include "snapshot/snapshot.h"

/* Sorts process->sites: growing ones first, then by growth in resident bytes. */
void rank_sites(struct process_snapshot *process);

/* A new array of the const struct site * that a report shows: those with something live, in rank
 * order, or with ignore_free all that ever allocated, most bytes first. Empty at level summary. */
GPtrArray *rank_shown_sites(const struct process_snapshot *process, bool ignore_free);

/* The part of a site's growth, in bytes per second, that takes up RAM or swap. */
double site_resident_rate(const struct site *site);
