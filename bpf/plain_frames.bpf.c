/* walk_step() for the common case, several times as fast: the frame is measured from sp or fp, its
 * rule is in the first place that it could be, and its words are in the window. The state stays in
 * registers. At anything else it stops, and leaves the frame to walk_step(). */

#include "walker.h"

/* The verifier follows every turn of the loop. */
#define MAX_PLAIN_FRAMES 24

static __always_inline __u64 window_word(const struct walker *walker, __u64 offset)
{
    barrier_var(offset);
    return *(const __u64 *)((const char *)walker->window + (offset & (WINDOW_SIZE - 8)));
}

static __always_inline bool is_in_window(const struct walker *walker, __u64 offset)
{
    return offset < walker->window_size && offset % 8 == 0;
}

/* With no branch: which frames save a register is hard to predict. */
static __always_inline void note_slot(struct saved_register *saved, __s64 slot, __u64 base)
{
    __u64 is_saved = slot - SLOT_UNCHANGED;
    barrier_var(is_saved);
    is_saved = (__s64)is_saved >> 63;
    barrier_var(is_saved);
    saved->saved_at ^= (saved->saved_at ^ (base + slot * 8)) & is_saved;
}

/* Returns 0 if the base is not at hand. */
static __always_inline __u64 base_from_fp(const struct walker *walker, union rule rule)
{
    const struct saved_register *fp = &walker->walk.fp;
    if (!fp->saved_at)
        return fp->value + rule.offset;
    __u64 offset = fp->saved_at - walker->window_address;
    return is_in_window(walker, offset) ? window_word(walker, offset) + rule.offset : 0;
}

static __always_inline void append(struct walker *walker, __u64 address)
{
    struct walk *walk = &walker->walk;
    walker->frames[walk->depth++ % MAX_FRAMES] = (struct raw_frame){address, RAW_FRAME_NATIVE};
    walk->hash = hash_mix(walk->hash + RAW_FRAME_NATIVE, address);
}

__noinline int walk_plain_frames(struct walker *walker)
{
    /* Where a call pushes nothing, a return address has no fixed place. */
    if (!walker || !PUSHED_BY_CALL)
        return 0;
    struct walk *walk = &walker->walk;
    __u64 address = walk->address, sp = walk->sp;
    const __u32 space = walk->space;
    if (walk->depth >= MAX_FRAMES - MAX_PLAIN_FRAMES)
        return 0;
    barrier();
#pragma clang loop unroll(disable)
    for (int i = 0; i < MAX_PLAIN_FRAMES; i++) {
        __u64 key = rule_key(space, address);
        const volatile struct rule_entry *entry = &shared.rules[rule_index(key, 0)];
        union rule rule = {.bits = entry->rule};
        if ((entry->check ^ rule.bits) != key)
            break;
        __u64 base = sp + rule.offset;
        if (rule.kind != RULE_SP) {
            if (rule.kind == RULE_OUTERMOST && !walk->guessed) {
                append(walker, address);
                walk->status = WALK_COMPLETE;
            }
            if (rule.kind != RULE_FP)
                break;
            base = base_from_fp(walker, rule);
        }
        __u64 offset = base - PUSHED_BY_CALL - walker->window_address;
        if (base <= sp || !is_in_window(walker, offset) || rule.fp_slot == SLOT_LOST ||
            rule.bx_slot == SLOT_LOST)
            break;
        __u64 return_address = window_word(walker, offset);
        if (!return_address || return_address == walk->trampoline)
            break;
        append(walker, address);
        note_slot(&walk->fp, rule.fp_slot, base);
        note_slot(&walk->bx, rule.bx_slot, base);
        address = return_address - 1;
        sp = base;
        barrier();
    }
    walk->address = address;
    walk->sp = sp;
    return 0;
}
