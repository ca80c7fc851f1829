#include "target/maps.h"

#include "base/error.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

enum {
    READ_TRIES = 4
};

#define DELETED " (deleted)"
#define USAGE(label, field) {label, sizeof(label) - 1, offsetof(struct mapping, field)}

static const struct {
    const char *label;
    size_t length, offset;
} usage_fields[] = {
    USAGE("Rss:", resident),
    USAGE("Anonymous:", anonymous),
    USAGE("Swap:", swap),
    USAGE("AnonHugePages:", transparent_huge),
    USAGE("ShmemPmdMapped:", transparent_huge),
    USAGE("FilePmdMapped:", transparent_huge),
    USAGE("Shared_Hugetlb:", hugetlb),
    USAGE("Private_Hugetlb:", hugetlb),
    USAGE("KernelPageSize:", page_size),
};

/* Reads a number and steps over the character that must follow it. */
static bool take_number(char **at, int base, char follower, uint64_t *number)
{
    char *start = *at;
    *number = strtoull(start, at, base);
    if (*at == start || **at != follower)
        return false;
    ++*at;
    return true;
}

/* The kernel escapes a newline and nothing else, not even a backslash. */
static char *unescape_path(const char *text)
{
    if (!strchr(text, '\\'))
        return g_strdup(text);
    GString *path = g_string_new(NULL);
    for (const char *escape; (escape = strstr(text, "\\012")); text = escape + strlen("\\012"))
        g_string_append_c(g_string_append_len(path, text, escape - text), '\n');
    return g_string_free(g_string_append(path, text), FALSE);
}

static bool parse_heading(char *at, struct mapping *mapping)
{
    uint64_t major, minor;
    if (!take_number(&at, 16, '-', &mapping->start) || !take_number(&at, 16, ' ', &mapping->end) ||
        mapping->start >= mapping->end || strnlen(at, 5) < 5)
        return false;
    mapping->protection = (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) |
                          (at[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = at[3] == 's';
    at += 5;
    if (!take_number(&at, 16, ' ', &mapping->offset) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor))
        return false;
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    mapping->deleted = g_str_has_suffix(at, DELETED);
    if (mapping->deleted)
        at[strlen(at) - strlen(DELETED)] = '\0';
    mapping->path = unescape_path(at);
    return true;
}

static void parse_usage(const char *line, struct mapping *mapping)
{
    if (line[0] == 'V' && g_str_has_prefix(line, "VmFlags:")) {
        mapping->no_reserve = strstr(line, " nr ");
        mapping->huge_advised = strstr(line, " hg ");
        mapping->huge_forbidden = strstr(line, " nh ");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(usage_fields); i++) {
        const char *label = usage_fields[i].label;
        size_t length = usage_fields[i].length;
        if (line[0] == label[0] && line[1] == label[1] && strncmp(line, label, length) == 0) {
            G_STRUCT_MEMBER(uint64_t, mapping, usage_fields[i].offset) +=
                strtoull(line + length, NULL, 10) * 1024;
            return;
        }
    }
}

/* The process runs on between two reads, so a mapping that grew or merged can come again. The later
 * line is the newer truth. */
static struct mapping *append(GArray *mappings, const struct mapping *mapping)
{
    while (mappings->len > 0) {
        struct mapping *last = &g_array_index(mappings, struct mapping, mappings->len - 1);
        if (last->start < mapping->start) {
            last->end = MIN(last->end, mapping->start);
            break;
        }
        g_array_remove_index(mappings, mappings->len - 1);
    }
    g_array_append_vals(mappings, mapping, 1);
    return &g_array_index(mappings, struct mapping, mappings->len - 1);
}

static void mapping_clear(void *data)
{
    struct mapping *mapping = data;
    g_free(mapping->path);
}

GArray *maps_parse(FILE *text)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    g_array_set_clear_func(mappings, mapping_clear);
    struct mapping *current = NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, text) > 0) {
        if (!g_ascii_isupper(line[0])) {
            struct mapping mapping = {0};
            current = parse_heading(line, &mapping) ? append(mappings, &mapping) : NULL;
        } else if (current) {
            parse_usage(line, current);
        }
    }
    free(line);
    return mappings;
}

/* NULL with errno on failure. */
static GArray *read_once(struct target *target, const char *name)
{
    pid_t thread = target_living_thread(target);
    int fd = target_open_proc(target, name);
    FILE *text = fd < 0 ? NULL : fdopen(fd, "r");
    if (!text)
        return NULL;
    char buffer[16384];
    setvbuf(text, buffer, _IOFBF, sizeof buffer);
    g_autoptr(GArray) mappings = maps_parse(text);
    bool failed = ferror(text);
    fclose(text);
    /* The text ends early, with no error, when the thread that we read through exits. */
    if (failed || mappings->len == 0 || !thread || target_living_thread(target) != thread) {
        errno = ESRCH;
        return NULL;
    }
    return g_steal_pointer(&mappings);
}

static GArray *read_mappings(struct target *target, const char *name, GError **error)
{
    for (int try = 0; try < READ_TRIES; try++) {
        GArray *mappings = read_once(target, name);
        if (mappings)
            return mappings;
    }
    const char *cause = errno == ESRCH || errno == ENOENT ? "it has exited" : g_strerror(errno);
    fail(error, "cannot read the mappings of pid %d: %s", target_pid(target), cause);
    return NULL;
}

GArray *maps_read(struct target *target, GError **error)
{
    return read_mappings(target, "maps", error);
}

GArray *maps_read_with_usage(struct target *target, GError **error)
{
    return read_mappings(target, "smaps", error);
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = element;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *maps_find(const GArray *mappings, uint64_t address)
{
    if (mappings->len == 0)
        return NULL;
    return bsearch(&address, mappings->data, mappings->len, sizeof(struct mapping),
                   compare_address);
}
