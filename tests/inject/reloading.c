/* Usage: reloading LIBRARY...
 * A thread for each library loads, runs and unloads it without pause. Each step waits until all of
 * them have made progress. */
#include "../programs/steps.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

struct worker {
    const char *path;
    atomic_ulong rounds;
};

static void *reload(void *data)
{
    for (struct worker *worker = data;; worker->rounds++) {
        void *library = dlopen(worker->path, worker->rounds % 2 ? RTLD_NOW : RTLD_LAZY);
        REQUIRE(library);
        ((void (*)(void))dlsym(library, "plugin_run"))();
        REQUIRE(dlclose(library) == 0);
    }
}

int main(int argc, char **argv)
{
    struct worker *workers = calloc(argc, sizeof *workers);
    for (int i = 1; i < argc; i++) {
        workers[i].path = argv[i];
        REQUIRE(pthread_create(&(pthread_t){0}, NULL, reload, &workers[i]) == 0);
    }
    for (;;) {
        checkpoint("well");
        for (int i = 1; i < argc; i++) {
            for (unsigned long goal = workers[i].rounds + 3; workers[i].rounds < goal;)
                usleep(1000);
        }
    }
}
