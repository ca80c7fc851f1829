/* The probes' list of the blocks that they have sampled. */
#pragma once

#include "ledger/ledger.h"
#include "probe/probes.h"

/* Takes the ledger's live blocks off it, once the slot's process has exited or called exec. */
void samples_forget(struct probes *probes, int slot, uint32_t execs, struct ledger *ledger);
