#include "symbols/perf_map.h"

#include "symbols/lines.h"
#include "target/files.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_MAP_BYTES = 256 << 20,
    MAX_NAME_BYTES = 1024,
    MAX_MATCHES = 1 << 22, /* else every line could claim every address */
    CLOCK_SLACK_SECONDS = 2,
};

#define BOM "\xef\xbb\xbf"

struct search {
    struct addresses addresses;
    char **names; /* GRefString */
    size_t matches;
    bool skip_line;
};

int perf_map_open(struct target *target)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", target_inner_pid(target));
    int fd = target_open_file(target, path);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 ||
                    status.st_mtime + CLOCK_SLACK_SECONDS < target_start_time(target)))
        file_close(&fd);
    return fd;
}

static bool take_hex(char **at, uint64_t *number)
{
    if (!g_ascii_isxdigit(**at))
        return false;
    *number = strtoull(*at, at, 16);
    size_t blanks = strspn(*at, " \t");
    *at += blanks;
    return blanks > 0;
}

/* A line is START SIZE NAME. Compilers reuse addresses, so the last line wins. */
static bool match_line(char *line, void *context)
{
    struct search *search = context;
    uint64_t start, size;
    if (search->skip_line) {
        search->skip_line = false;
        return true;
    }
    if (*line == *BOM && g_str_has_prefix(line, BOM))
        line += strlen(BOM);
    if (!take_hex(&line, &start) || !take_hex(&line, &size) || !*line)
        return true;
    struct index_span span = addresses_within(search->addresses, start, size);
    if (span.first == span.end)
        return true;
    g_autoptr(GRefString) name = g_ref_string_new_len(line, (gssize)strnlen(line, MAX_NAME_BYTES));
    for (size_t i = span.first; i < span.end; i++) {
        g_clear_pointer(&search->names[i], g_ref_string_release);
        search->names[i] = g_ref_string_acquire(name);
    }
    search->matches += span.end - span.first;
    return search->matches <= MAX_MATCHES;
}

void perf_map_name(int fd, struct addresses addresses, struct frame **frames)
{
    g_autofree char **names = g_new0(char *, addresses.count);
    struct search search = {.addresses = addresses, .names = names};
    /* Of a huge map we read the end: that can miss a name, but never gives an outdated one. */
    off_t size = lseek(fd, 0, SEEK_END), start = MAX(size - MAX_MAP_BYTES, 0);
    search.skip_line = start > 0;
    if (size > 0 && lseek(fd, start, SEEK_SET) == start)
        lines_visit(fd, size - start, match_line, &search);
    for (size_t i = 0; i < addresses.count; i++) {
        frames[i] = frame_new(&(struct frame){
            .kind = FRAME_JIT,
            .function = search.matches <= MAX_MATCHES ? names[i] : NULL,
            .address = addresses.values[i],
        });
        g_clear_pointer(&names[i], g_ref_string_release);
    }
}
