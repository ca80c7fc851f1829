/* One step up a stack. This source is compiled twice: into the probes, where it reads the live
 * stack and the table of rules, and into user space, where it reads a copy and learns the rules.
 * So a stack comes out the same whichever side walked it.
 *
 * The includer defines struct walker, with members walk and frames, and the four functions
 * declared below. */
#pragma once

#include "walk_state.h"

#include <stdbool.h>

#define WALK_INLINE static inline __attribute__((always_inline))

/* Returns 0 for a word that cannot be read. */
WALK_INLINE __u64 walker_read(struct walker *walker, __u64 address);
/* The same for a word outside the stack, as it is now. */
WALK_INLINE __u64 walker_peek(struct walker *walker, __u64 address);
WALK_INLINE union rule walker_rule(struct walker *walker, __u64 address);
WALK_INLINE void walker_load_hijacked(struct walker *walker);

#define MAX_GUESSED_FRAME_SIZE 1048576

WALK_INLINE __u64 walk_register(struct walker *walker, struct saved_register *saved)
{
    if (saved->saved_at) {
        saved->value = walker_read(walker, saved->saved_at);
        saved->saved_at = 0;
    }
    return saved->value;
}

WALK_INLINE void walk_note_slot(struct saved_register *saved, __s8 slot, __u64 base)
{
    if (slot == SLOT_LOST)
        *saved = (struct saved_register){0};
    else if (slot != SLOT_UNCHANGED)
        saved->saved_at = base + slot * 8L;
}

#include "arch_walk.h"

WALK_INLINE void walk_append(struct walker *walker, __u64 address, __u64 extra)
{
    struct walk *walk = &walker->walk;
    walker->frames[walk->depth % MAX_FRAMES] = (struct raw_frame){address, extra};
    walk->depth++;
    walk->hash = hash_mix(walk->hash + extra, address);
}

/* Moves to the caller of the frame whose base is given. */
WALK_INLINE void walk_return(struct walker *walker, __u64 base)
{
    struct walk *walk = &walker->walk;
    __u64 address = arch_take_return_address(walker, base);
    if (address && address == walk->trampoline) {
        walker_load_hijacked(walker);
        address = 0;
        for (int i = 0; i < MAX_HIJACKED; i++) {
            if (walk->hijacked[i].entry_sp == base - PUSHED_BY_CALL) {
                address = walk->hijacked[i].address;
                break;
            }
        }
    }
    walk->address = address - 1;
    walk->sp = base;
    if (!address)
        walk->status = WALK_CUT;
}

WALK_INLINE void walk_past_signal(struct walker *walker)
{
    struct walk *walk = &walker->walk;
    walk->fp.saved_at = walk->sp + SIGNAL_FP;
    walk->bx.saved_at = walk->sp + SIGNAL_BX;
    walk->address = walker_read(walker, walk->sp + SIGNAL_PC);
    walk->sp = walker_read(walker, walk->sp + SIGNAL_SP);
}

/* Finds the base of a frame that is not measured from sp, and the origin of its slots. */
WALK_INLINE __u64 walk_base_from_register(struct walker *walker, union rule rule, __u64 *origin)
{
    struct walk *walk = &walker->walk;
    __u64 from = walk_register(walker, rule.kind == RULE_BX ? &walk->bx : &walk->fp);
    *origin = from + rule.offset;
    if (rule.kind == RULE_REALIGNED) {
        *origin = from;
        return walker_read(walker, from + rule.offset);
    }
    if (rule.kind == RULE_GUESS) {
        walk->guessed = true;
        if (from % 8 || from - LOWEST_FRAME_RECORD - walk->sp > MAX_GUESSED_FRAME_SIZE)
            return 0;
    }
    return *origin;
}

#include "hotspot_walk.h"

/* Appends the frame at walk.address and moves to its caller, or ends the walk. */
WALK_INLINE void walk_step(struct walker *walker)
{
    struct walk *walk = &walker->walk;
    union rule rule = walker_rule(walker, walk->address);
    if (rule.kind == RULE_UNKNOWN) {
        walk->status = WALK_MISSED;
        return;
    }
    if (rule.kind == RULE_NOT_CODE || walk->depth >= MAX_FRAMES) {
        walk->status = WALK_CUT;
        return;
    }
    if (rule.kind >= RULE_INTERPRETED) {
        hotspot_step(walker, rule);
        return;
    }
    walk_append(walker, walk->address, RAW_FRAME_NATIVE);

    if (rule.kind <= RULE_GUESS) {
        __u64 base = walk->sp + rule.offset, origin = base;
        if (rule.kind != RULE_SP)
            base = walk_base_from_register(walker, rule, &origin);
        arch_place_frame(walker, rule, &base, &origin);
        walk_note_slot(&walk->fp, rule.fp_slot, origin);
        walk_note_slot(&walk->bx, rule.bx_slot, origin);
        walk_return(walker, base);
    } else if (rule.kind == RULE_SIGNAL) {
        walk_past_signal(walker);
    } else {
        /* A guess may have stepped over a frame, so it never makes a complete stack. */
        walk->status = rule.kind == RULE_OUTERMOST && !walk->guessed ? WALK_COMPLETE : WALK_CUT;
    }
}
