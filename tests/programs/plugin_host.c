/* Usage: plugin_host pause|hurry LIBRARY...
 * Loads, runs and closes each library in turn, with or without checkpoints on the way. */
#include "steps.h"

#include <dlfcn.h>
#include <stdbool.h>

SITE static void *use_plugin(const char *path, bool pauses)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    void *run = dlsym(library, "plugin_run");
    if (pauses)
        checkpoint("loaded");
    ((void (*)(void))run)();
    if (pauses)
        checkpoint("ran");
    REQUIRE(dlclose(library) == 0);
    return run;
}

int main(int argc, char **argv)
{
    void *previous = NULL;
    int moves = 0;

    checkpoint("ready");
    for (int i = 2; i < argc; i++) {
        void *address = use_plugin(argv[i], strcmp(argv[1], "pause") == 0);
        moves += previous && address != previous;
        previous = address;
    }
    checkpoint("done moves=%d", moves);
}
