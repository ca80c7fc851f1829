/* A program with jemalloc linked in behind PREFIX, as Redis and Rust programs have it, while malloc
 * stays glibc's. */
#include "../programs/steps.h"

#define JOIN(prefix, name) prefix##name
#define BEHIND(prefix, name) JOIN(prefix, name)
#define JE(name) BEHIND(PREFIX, name)

void *JE(malloc)(size_t size);
void JE(free)(void *block);
void *JE(mallocx)(size_t size, int flags);
void *JE(rallocx)(void *block, size_t size, int flags);
size_t JE(xallocx)(void *block, size_t size, size_t extra, int flags);
void JE(dallocx)(void *block, int flags);
void JE(sdallocx)(void *block, size_t size, int flags);

SITE static void from_libc(void)
{
    keep(malloc(1001));
}

SITE static void standard(void)
{
    keep(JE(malloc)(2002));
}

SITE static void extended(void)
{
    keep(JE(mallocx)(3003, 0));
}

SITE static void moved(void)
{
    keep(JE(rallocx)(JE(mallocx)(10, 0), 40004, 0));
}

SITE static void resized(void)
{
    void *block = JE(mallocx)(5005, 0);
    REQUIRE(JE(xallocx)(block, 5120, 0, 0) == 5120);
    REQUIRE(JE(xallocx)(block, 1 << 20, 0, 0) == 5120);
}

SITE static void freed(void)
{
    JE(free)(JE(malloc)(100));
    JE(dallocx)(JE(mallocx)(200, 0), 0);
    JE(sdallocx)(JE(mallocx)(400, 0), 400, 0);
    keep(NULL);
}

int main(void)
{
    checkpoint("ready");
    from_libc();
    standard();
    extended();
    moved();
    resized();
    freed();
    checkpoint("done");
}
