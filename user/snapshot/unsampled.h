/* A heap walk finds the blocks that were not sampled, and takes them for Untraced Heap. */
#pragma once

#include "snapshot/reading.h"

/* Moves from there to each sampled site what it is estimated to have beyond its samples. Estimates
 * that come to more than there is are scaled down, so that the categories still add up to RSS. */
void unsampled_share_out(struct reading *reading);
