/* The functions that the sampler can stand in for, each with its shape. Where two names share an
 * address, the earlier row serves both, so the shapes that let exceptions through come first. */
#pragma once

#define SAMPLER_HOOKS(HOOK)                               \
    HOOK(_Znwm, NEW)                                      \
    HOOK(_Znam, NEW)                                      \
    HOOK(_ZnwmRKSt9nothrow_t, NEW)                        \
    HOOK(_ZnamRKSt9nothrow_t, NEW)                        \
    HOOK(_ZnwmSt11align_val_t, NEW_ALIGNED)               \
    HOOK(_ZnamSt11align_val_t, NEW_ALIGNED)               \
    HOOK(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED) \
    HOOK(_ZnamSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED) \
    HOOK(malloc, SIZE_FIRST)                              \
    HOOK(valloc, SIZE_FIRST)                              \
    HOOK(pvalloc, SIZE_FIRST)                             \
    HOOK(mallocx, SIZE_FIRST)                             \
    HOOK(memalign, SIZE_SECOND)                           \
    HOOK(aligned_alloc, SIZE_SECOND)                      \
    HOOK(calloc, ARRAY)                                   \
    HOOK(posix_memalign, INTO)                            \
    HOOK(realloc, RESIZE)                                 \
    HOOK(rallocx, RESIZE)                                 \
    HOOK(reallocarray, RESIZE_ARRAY)                      \
    HOOK(free, FREE)                                      \
    HOOK(cfree, FREE)                                     \
    HOOK(free_sized, FREE)                                \
    HOOK(free_aligned_sized, FREE)                        \
    HOOK(dallocx, FREE)                                   \
    HOOK(sdallocx, FREE)                                  \
    HOOK(_ZdlPv, FREE)                                    \
    HOOK(_ZdaPv, FREE)                                    \
    HOOK(_ZdlPvm, FREE)                                   \
    HOOK(_ZdaPvm, FREE)                                   \
    HOOK(_ZdlPvRKSt9nothrow_t, FREE)                      \
    HOOK(_ZdaPvRKSt9nothrow_t, FREE)                      \
    HOOK(_ZdlPvSt11align_val_t, FREE)                     \
    HOOK(_ZdaPvSt11align_val_t, FREE)                     \
    HOOK(_ZdlPvmSt11align_val_t, FREE)                    \
    HOOK(_ZdaPvmSt11align_val_t, FREE)                    \
    HOOK(_ZdlPvSt11align_val_tRKSt9nothrow_t, FREE)       \
    HOOK(_ZdaPvSt11align_val_tRKSt9nothrow_t, FREE)

#define HOOK_NUMBER(name, shape) HOOK_##name,

enum hook {
    SAMPLER_HOOKS(HOOK_NUMBER) HOOK_COUNT
};
