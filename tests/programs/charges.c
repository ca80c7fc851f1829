/* charges FILE: takes distinctive amounts of each kind of memory that a cgroup is charged for. */
#include "steps.h"

#include <fcntl.h>
#include <sys/mman.h>

#define MB (1 << 20)
#define ANONYMOUS (23 * MB)
#define SHARED (11 * MB)
#define CACHED (17 * MB)
#define PIPES 96
#define PIPE_BYTES 65536

static char *touch(size_t size, int sharing)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memset(memory, 1, size);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    checkpoint("ready");
    const char *bytes = touch(ANONYMOUS, MAP_PRIVATE);
    touch(SHARED, MAP_SHARED);
    REQUIRE(write(open(argv[1], O_WRONLY | O_CREAT, 0600), bytes, CACHED) == CACHED);
    for (int i = 0, ends[2]; i < PIPES; i++)
        REQUIRE(!pipe(ends) && write(ends[1], bytes, PIPE_BYTES) == PIPE_BYTES);
    checkpoint("charged anonymous=%d shared=%d cached=%d kernel=%d", ANONYMOUS, SHARED, CACHED,
               PIPES * PIPE_BYTES);
}
