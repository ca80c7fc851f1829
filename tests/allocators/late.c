/* Loads the allocator that its first argument names, and allocates through the functions that the
 * next two name, beside glibc's. */
#include "../programs/steps.h"

#include <dlfcn.h>

SITE static void from_libc(void)
{
    keep(malloc(1001));
}

SITE static void *from_loaded(void *(*allocate)(size_t))
{
    return keep(allocate(2002));
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    checkpoint("ready");
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
    REQUIRE(library);
    void *(*allocate)(size_t) = dlsym(library, argv[2]);
    void (*release)(void *) = dlsym(library, argv[3]);
    checkpoint("loaded");
    for (;;) {
        from_libc();
        release(from_loaded(allocate));
        from_loaded(allocate);
        checkpoint("allocated");
    }
}
