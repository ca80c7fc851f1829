/* A pretend server for `make demo`. It has a cache that stays full, buffers that come and go, and
 * one leak: the reply to a request that fails is never freed. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CACHE_ENTRIES 200
#define ENTRY_BYTES 20000
#define REPLY_BYTES 16000

/* Stands for code too large to inline. */
#define SEPARATE __attribute__((noinline))

static char *cache[CACHE_ENTRIES];

static char *fill(char *buffer, size_t size)
{
    if (!buffer)
        abort();
    memset(buffer, 'x', size);
    __asm__ volatile("" : : "r"(buffer) : "memory");
    return buffer;
}

SEPARATE static void refresh_cache(unsigned request)
{
    free(cache[request % CACHE_ENTRIES]);
    cache[request % CACHE_ENTRIES] = fill(malloc(ENTRY_BYTES), ENTRY_BYTES);
}

SEPARATE static char *build_reply(void)
{
    return fill(malloc(REPLY_BYTES), REPLY_BYTES);
}

SEPARATE static bool handle_request(unsigned request)
{
    refresh_cache(request);
    char *reply = build_reply();
    if (request % 3 == 0)
        return false;
    free(reply);
    return true;
}

int main(void)
{
    for (unsigned entry = 0; entry < CACHE_ENTRIES; entry++)
        refresh_cache(entry);
    /* A demo that was abandoned must not fill the machine. */
    alarm(300);
    for (unsigned request = 0;; request++) {
        handle_request(request);
        usleep(2000);
    }
}
