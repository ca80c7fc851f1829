/* Every form of C++'s new and delete. */
#include "../programs/steps.h"

#include <array>
#include <new>

static constexpr std::align_val_t aligned{256};
static constexpr size_t ROUNDS = 3000; /* enough to empty and refill a thread's cache */

/* Sizes are multiples of the alignment, since libstdc++ rounds them up before malloc sees them. */
#define FORM(name, expression)   \
    SITE static void *name()     \
    {                            \
        return keep(expression); \
    }
FORM(single, operator new(256))
FORM(array, operator new[](512))
FORM(single_nothrow, operator new(768, std::nothrow))
FORM(array_nothrow, operator new[](1024, std::nothrow))
FORM(single_aligned, operator new(1280, aligned))
FORM(array_aligned, operator new[](1536, aligned))
FORM(single_aligned_nothrow, operator new(1792, aligned, std::nothrow))
FORM(array_aligned_nothrow, operator new[](2048, aligned, std::nothrow))
FORM(huge, operator new(4 << 20))
FORM(small, operator new(24))

static void forms()
{
    for (auto *form : {single, array, single_nothrow, array_nothrow, single_aligned, array_aligned,
                       single_aligned_nothrow, array_aligned_nothrow, huge})
        form();

    /* All are made first: a block that took another's address would hide a missed delete. */
    std::array blocks{single(),         single(),         single_nothrow(),
                      array(),          array(),          array_nothrow(),
                      single_aligned(), single_aligned(), single_aligned_nothrow(),
                      array_aligned(),  array_aligned(),  array_aligned_nothrow()};
    operator delete(blocks[0]);
    operator delete(blocks[1], 256);
    operator delete(blocks[2], std::nothrow);
    operator delete[](blocks[3]);
    operator delete[](blocks[4], 512);
    operator delete[](blocks[5], std::nothrow);
    operator delete(blocks[6], aligned);
    operator delete(blocks[7], 1280, aligned);
    operator delete(blocks[8], aligned, std::nothrow);
    operator delete[](blocks[9], aligned);
    operator delete[](blocks[10], 1536, aligned);
    operator delete[](blocks[11], aligned, std::nothrow);
}

static void many()
{
    static std::array<void *, ROUNDS> blocks;
    for (int pass = 0; pass < 2; pass++) {
        for (auto &block : blocks)
            block = small();
        for (size_t i = 0; i < ROUNDS - 5; i++)
            operator delete(blocks[i]);
    }
}

SITE static bool is_refused(bool align)
{
    const size_t size = opaque(size_t{1} << 60);
    try {
        keep(align ? operator new(size, aligned) : operator new(size));
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

static void failures()
{
    for (size_t i = 0; i < opaque(100); i++) {
        REQUIRE(is_refused(i % 2));
        single();
    }
}

int main(int, char **argv)
{
    static const scenario scenarios[] = {{"forms", forms}, {"many", many}, {"failures", failures}};
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
