/* From what malloc was asked for to what NMT would show, and the lines under its categories. */
#pragma once

#include "ledger/ledger.h"
#include "runtime/hotspot/findings.h"
#include "snapshot/snapshot.h"

/* The ledger is NULL for a process that is not traced. */
void corrections_apply(const struct vm_findings *findings, const struct vm *vm,
                       struct ledger *ledger, struct process_snapshot *process);
