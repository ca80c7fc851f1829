/* Which growth rate to record for each site of one process. A rate drifts with time even when
 * nothing is allocated, so to record every change would be to record every site every time. The
 * rates that matter are kept exact, and the others lag by an error that is itself recorded. */
#pragma once

#include "snapshot/snapshot.h"

/* Exact in every snapshot: this many sites from the top of the ranking, any whose verdict has
 * changed, and this many more whose recorded rate is furthest off. The first are marked as
 * leading, so that a lagging rate cannot put another site among them. */
#define RATES_LEADING 50
#define RATES_FURTHEST 50

struct rates;

struct rates *rates_new(void);
void rates_free(struct rates *rates);

/* Returns the largest error that is left, in bytes per second: 0 if `exact` is set. */
double rates_update(struct rates *rates, const GArray *sites, bool exact);
/* For a site of the last update. */
double rates_get(const struct rates *rates, uint32_t site_id);
