/* The part of walk.h that is particular to arm64, where bx is the link register. x86_64/arch_walk.h
 * says what each function is for. */
#pragma once

WALK_INLINE void arch_place_frame(struct walker *walker, union rule rule, __u64 *base,
                                  __u64 *origin)
{
    struct walk *walk = &walker->walk;
    __u64 to_register = rule.slots_from_register ? rule.offset : 0;
    if (rule.kind == RULE_SP && walk->arch.sp_is_too_low) {
        /* If this frame has a record too, fp points to that. */
        __u64 record = rule.fp_slot + 1 == rule.bx_slot ? walk_register(walker, &walk->fp) : 0;
        *base = record ? record - rule.fp_slot * 8L + to_register : 0;
    }
    *origin = *base - to_register;
    walk->arch.sp_is_too_low = rule.kind == RULE_GUESS;
}

WALK_INLINE void arch_note_frame_record(struct walk *walk, __u64 base)
{
    walk->fp.saved_at = base - 16;
    walk->bx.saved_at = base - 8;
}

/* The caller's own return address is no longer in the register, since it made a call. */
WALK_INLINE __u64 arch_take_return_address(struct walker *walker, __u64 base)
{
    struct walk *walk = &walker->walk;
    __u64 address = base >= walk->sp ? walk_register(walker, &walk->bx) : 0;
    walk_note_slot(&walk->bx, SLOT_LOST, 0);
    return address & walk->arch.address_mask;
}

WALK_INLINE void arch_enter_foreign_frame(struct walk *walk)
{
    walk->arch.sp_is_too_low = false;
}
