/* The code that --inject puts into a process. Each hook calls the allocator's own function, and
 * fires a probe for about one block in every mean_bytes, and for that block's end.
 *
 * It has no library, relocation, thread-local variable, lock, system call or floating point. The
 * process's unwinder does not know it, so no frame of it may lie beneath a call that can throw. */

#include "sample_distance.h"
#include "sampler/address_set.h"
#include "sampler/probes.h"
#include "sampler/weight.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline, cold))
#define CALLER ((word)__builtin_return_address(0))

/* Every function takes at most three words, so hooks pass on three without knowing them all. */
typedef uint64_t word;
typedef word function(word, word, word);
#define REAL(name) ((function *)sampler_state.allocator.functions[HOOK_##name])

struct sampler_state sampler_state;

#pragma GCC visibility push(hidden)
extern const char code_start[], code_end[];
#pragma GCC visibility pop

/* Threads seldom share one. When they do, a lost update shifts a mark, and does no more. */
INLINE volatile struct countdown *own_countdown(void)
{
    return &sampler_state.countdowns[spread((word)__builtin_thread_pointer(), COUNTDOWN_BITS)];
}

/* Counts the block and returns true, unless it may have a mark on it. */
INLINE bool passes(word size)
{
    volatile struct countdown *countdown = own_countdown();
    word left = countdown->left, bytes = size + !size;
    if (unlikely(bytes >= left))
        return false;
    countdown->left = left - bytes;
    return true;
}

/* The generator is SplitMix64. */
static word draw(volatile struct countdown *countdown)
{
    word number = countdown->random += GOLDEN_RATIO;
    number ^= sampler_state.settings.seed + (word)countdown;
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
    number = (number ^ number >> 27) * 0x94d049bb133111eb;
    return sample_distance(number >> 32, sampler_state.settings.mean_bytes) + 1;
}

static bool is_inside_a_call(word caller)
{
    const struct sampler_allocator *allocator = &sampler_state.allocator;
    for (int i = 0; i < HOOK_COUNT; i++) {
        if (caller - allocator->insides[i].start < allocator->insides[i].size)
            return true;
    }
    return caller >= (word)code_start && caller < (word)code_end;
}

/* For a block that did not pass. Marks are independent, so dropping those that fall on inner calls
 * leaves every other block its chance. */
RARE bool is_chosen(word size, word caller)
{
    volatile struct countdown *countdown = own_countdown();
    if (!sampler_state.settings.active)
        return false;
    if (!countdown->left) {
        countdown->left = draw(countdown);
        if (passes(size))
            return false;
    }
    countdown->left = draw(countdown);
    return !is_inside_a_call(caller);
}

RARE void retire(word block)
{
    if (address_set_remove(&sampler_state.sampled, block))
        probe_free(block);
}

RARE void report(word block, word size)
{
    retire(block);
    if (address_set_add(&sampler_state.sampled, block))
        probe_alloc(block, size, weighted_bytes(size, sampler_state.settings.mean_bytes));
    else
        __sync_fetch_and_add(&sampler_state.dropped, 1);
}

INLINE bool may_be_sampled(word block)
{
    return unlikely(address_set_may_hold(&sampler_state.sampled, block));
}

/* A sample at the same address was freed behind our back, through a pointer saved earlier. */
RARE word consider(word block, word size, word caller)
{
    if (!block)
        return block;
    if (!passes(size) && is_chosen(size, caller))
        report(block, size);
    else if (may_be_sampled(block))
        retire(block);
    return block;
}

#define allocated(block, size)                                                                    \
    (unlikely(!(block) || may_be_sampled(block) || !passes(size)) ? consider(block, size, CALLER) \
                                                                  : (block))

/* A failed call leaves the block as it was, but NULL for a size of 0 means that it was freed. */
RARE word resize_sample(word block, word second, word third, function *real, bool to_nothing)
{
    if (!address_set_remove(&sampler_state.sampled, block))
        return real(block, second, third);
    probe_resize(block);
    word resized = real(block, second, third);
    if (!resized && !to_nothing && address_set_add(&sampler_state.sampled, block))
        probe_not_resized(block);
    else
        probe_resized(block);
    return resized;
}

/* An operator new must be a tail call, which hides its result. So a chosen block comes from the
 * same allocator's malloc or memalign, and the operator only gets to handle a failure. Returns 0
 * if the operator is to be called. */
RARE word sample_new(word size, word alignment, word caller)
{
    if (!is_chosen(size, caller))
        return 0;
    word block = alignment ? REAL(memalign)(alignment, size, 0) : REAL(malloc)(size, 0, 0);
    if (block)
        report(block, size);
    return block;
}

#define SIZE_FIRST(real)        \
    word block = real(a, b, c); \
    return allocated(block, a)

#define SIZE_SECOND(real)       \
    word block = real(a, b, c); \
    return allocated(block, b)

#define ARRAY(real)             \
    word block = real(a, b, c); \
    return allocated(block, a * b)

#define INTO(real)                      \
    word status = real(a, b, c);        \
    if ((int)status == 0)               \
        (void)allocated(*(word *)a, c); \
    return status

#define RESIZE(real)                                                                   \
    word block = may_be_sampled(a) ? resize_sample(a, b, c, real, !b) : real(a, b, c); \
    return allocated(block, b)

#define RESIZE_ARRAY(real)                                                                   \
    word block = may_be_sampled(a) ? resize_sample(a, b, c, real, !b || !c) : real(a, b, c); \
    return allocated(block, b * c)

#define FREE(real)         \
    if (may_be_sampled(a)) \
        retire(a);         \
    __attribute__((musttail)) return real(a, b, c)

#define NEW_WITH(real, alignment)                                  \
    word block = passes(a) ? 0 : sample_new(a, alignment, CALLER); \
    if (block)                                                     \
        return block;                                              \
    __attribute__((musttail)) return real(a, b, c)

#define NEW(real) NEW_WITH(real, 0)
#define NEW_ALIGNED(real) NEW_WITH(real, b)

#define DEFINE_HOOK(name, shape)             \
    word hook_##name(word a, word b, word c) \
    {                                        \
        shape(REAL(name));                   \
    }

SAMPLER_HOOKS(DEFINE_HOOK)
