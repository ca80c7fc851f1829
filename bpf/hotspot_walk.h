/* The steps of walk.h over HotSpot's frames. They need no frame pointer in compiled code,
 * and no help from the VM's own record of the last Java frame: the native frames below give back
 * both sp and fp. */
#pragma once

#include "hotspot_rules.h"

/* In words below an interpreted frame's fp. */
#define SENDER_SP_SLOT 1
#define METHOD_SLOT 3

/* One more than the counter, or 0 if it is not known. */
WALK_INLINE __u32 hotspot_read_counter(struct walker *walker, __u64 key)
{
    union counter_rule rule = {.rule = walker_rule(walker, key)};
    return rule.address ? walker_peek(walker, rule.address) + 1 : 0;
}

/* User space may read the copy of the stack late, when other classes and other code have taken the
 * places that it points to. These two counts let it tell. */
WALK_INLINE void hotspot_prepare_copy(struct walker *walker)
{
    if (!walker->walk.epoch)
        walker->walk.epoch = hotspot_read_counter(walker, EPOCH_COUNTER_KEY);
    walker->walk.next_compilation = hotspot_read_counter(walker, COMPILATION_COUNTER_KEY);
}

WALK_INLINE void hotspot_step_interpreted(struct walker *walker, union interpreted_rule rule)
{
    struct walk *walk = &walker->walk;
    __u64 fp = walk_register(walker, &walk->fp);
    if (fp < walk->sp || fp - walk->sp > MAX_GUESSED_FRAME_SIZE) {
        walk->status = WALK_CUT;
        return;
    }
    /* The same addresses are another stack once they may be another class's. */
    if (!walk->epoch) {
        walk->epoch = walker_peek(walker, rule.epoch_counter) + 1;
        walk->hash = hash_mix(walk->hash, walk->epoch);
    }
    /* The innermost frame was interrupted, and has its position in a register. */
    __u64 bytecode =
        rule.bytecode_slot && walk->depth ? walker_read(walker, fp - rule.bytecode_slot * 8UL) : 0;
    walk_append(walker, walker_read(walker, fp - METHOD_SLOT * 8UL),
                bytecode << 8 | RAW_FRAME_INTERPRETED);

    /* An adapter may have grown a compiled caller's frame; this is its sp from before that. */
    __u64 sender_sp = walker_read(walker, fp - SENDER_SP_SLOT * 8UL);
    arch_note_frame_record(walk, fp + 16);
    walk_return(walker, fp + 16);
    walk->sp = sender_sp;
}

WALK_INLINE void hotspot_step_compiled(struct walker *walker, union compiled_rule rule)
{
    struct walk *walk = &walker->walk;
    __u64 address = walk->address, guard = address - rule.guard_distance;
    /* In a method's header, the word before the guard says where a frame keeps its own return
     * address once it has been deoptimised. */
    __u64 words = walker_peek(walker, guard - 4);
    if ((words >> 32 & GUARD_MASK) != rule.guard ||
        (__u8)walker_peek(walker, guard - rule.used_distance * 4UL) != 1) {
        walk->status = WALK_MISSED;
        return;
    }
    if (walk->next_compilation && words >> 32 >= walk->next_compilation && rule.kind != RULE_STUB) {
        walk->status = WALK_CUT;
        return;
    }
    if (rule.kind == RULE_DEOPTIMISED)
        address = walker_read(walker, walk->sp + (__u32)words) - 1;
    walk_append(walker, address, (__u64)rule.guard << 8 | RAW_FRAME_COMPILED);

    __u64 base = walk->sp + rule.frame_words * 8UL;
    if (rule.frame_words > 1)
        arch_note_frame_record(walk, base);
    else
        base = rule.frame_words ? walk->sp + PUSHED_BY_CALL : 0;
    walk_return(walker, base);
}

WALK_INLINE void hotspot_step(struct walker *walker, union rule rule)
{
    arch_enter_foreign_frame(&walker->walk);
    if (rule.kind == RULE_INTERPRETED)
        hotspot_step_interpreted(walker, (union interpreted_rule){.rule = rule});
    else
        hotspot_step_compiled(walker, (union compiled_rule){.rule = rule});
}
