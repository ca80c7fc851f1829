/* A made-up run in which every kind of site, frame and name occurs. The recording under
 * tests/fixtures holds it, so what it returns must not change. */
#pragma once

#include "snapshot/snapshot.h"

#define SPECIMEN_STEPS 6
#define SPECIMEN_PEAK 3

#define SPECIMEN_HOSTILE "</script><img src=x onerror=hacked=1><!--;'\"\n\033[2J\xff%s"

/* The snapshot at 5 * (step + 1) seconds. A second process runs during steps 2 and 3. */
struct snapshot *specimen_at(unsigned step);
