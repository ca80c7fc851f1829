/* The part of walk.h that is particular to x86-64: a return address lies just below its frame's
 * base. */
#pragma once

/* Completes the base of a native frame, and the origin that its slots count from. */
WALK_INLINE void arch_place_frame(struct walker *walker __attribute__((unused)),
                                  union rule rule __attribute__((unused)),
                                  __u64 *base __attribute__((unused)),
                                  __u64 *origin __attribute__((unused)))
{
}

/* For a frame that ends with a frame record, and saves nothing else that we follow. */
WALK_INLINE void arch_note_frame_record(struct walk *walk, __u64 base)
{
    walk->fp.saved_at = base - 16;
}

/* Returns 0 if there is none. */
WALK_INLINE __u64 arch_take_return_address(struct walker *walker, __u64 base)
{
    return base > walker->walk.sp ? walker_read(walker, base - 8) : 0;
}

/* Before a frame of a runtime's own code, which keeps to no calling convention. */
WALK_INLINE void arch_enter_foreign_frame(struct walk *walk)
{
    walk_note_slot(&walk->bx, SLOT_LOST, 0);
}
