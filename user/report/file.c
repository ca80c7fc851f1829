#include "report/file.h"

#include "base/error.h"
#include "base/invoker.h"
#include "base/text.h"
#include "report/place.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct report_file {
    char *pattern;
    unsigned written;
    FILE *stream; /* NULL for a regular file */
};

/* A new file under a hidden name, beside the one that it will replace. */
struct draft {
    struct place place;
    char name[32];
    int fd;
};

struct relay {
    FILE *stream;
    bool locked; /* from the first piece to the last */
    int failure; /* the first errno, or 0 */
};

static char *next_path(const struct report_file *file, int64_t unix_time_ms)
{
    GString *path = g_string_new(NULL);
    for (const char *at = file->pattern; *at; at++) {
        int code = *at == '%' ? at[1] : 0;
        if (code == 't') {
            g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(unix_time_ms / 1000);
            g_autofree char *text = g_date_time_format(time, "%Y%m%d-%H%M%S");
            /* Reports can be less than a second apart. */
            g_string_append_printf(path, "%s.%03d", text, (int)(unix_time_ms % 1000));
        } else if (code == 'n') {
            g_string_append_printf(path, "%u", file->written + 1);
        } else {
            g_string_append_c(path, *at);
        }
        at += code == 't' || code == 'n' || code == '%';
    }
    return g_string_free(path, FALSE);
}

static bool is_stream(const struct place *place)
{
    return place->descriptor >= 0 ||
           (place->exists && (S_ISCHR(place->status.st_mode) || S_ISFIFO(place->status.st_mode)));
}

static bool draft_create(struct draft *draft, GError **error)
{
    const struct place *place = &draft->place;
    if (place->exists && !S_ISREG(place->status.st_mode))
        return fail(error, S_ISDIR(place->status.st_mode) ? "it is a directory; add a file name"
                                                          : "it is not a regular file");

    g_snprintf(draft->name, sizeof draft->name, ".nmt-bpf-%08x%08x", g_random_int(),
               g_random_int());
    /* A file that its owner made private stays so. */
    mode_t mode = place->exists ? place->status.st_mode & 0666 : 0666;
    draft->fd = openat(place->directory, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (draft->fd < 0)
        return fail(error, "%s", g_strerror(errno));

    /* Some file systems have no owners, or keep root from giving files away. */
    struct invoker invoker = invoker_get();
    if (fchown(draft->fd, invoker.uid, invoker.gid) < 0 && errno != EPERM && errno != EINVAL)
        return fail(error, "%s", g_strerror(errno));
    return true;
}

static bool draft_begin(struct draft *draft, const char *path, GError **error)
{
    draft->fd = -1;
    return place_find(path, &draft->place, error) && draft_create(draft, error);
}

static bool draft_publish(struct draft *draft, GError **error)
{
    const struct place *place = &draft->place;
    return renameat(place->directory, draft->name, place->directory, place->name) == 0 ||
           fail(error, "%s", g_strerror(errno));
}

static void draft_end(struct draft *draft)
{
    if (draft->fd >= 0) {
        unlinkat(draft->place.directory, draft->name, 0);
        close(draft->fd);
    }
    place_clear(&draft->place);
}

static int open_stream(const struct place *place, const char *path)
{
    /* A copy shares the offset, so that our own output is not overwritten. */
    if (place->descriptor >= 0)
        return fcntl(place->descriptor, F_DUPFD_CLOEXEC, 0);

    int flags = O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;
    int fd = openat(place->directory, place->name, flags | O_NONBLOCK);
    if (fd >= 0) {
        fcntl(fd, F_SETFL, 0);
    } else if (errno == ENXIO && S_ISFIFO(place->status.st_mode)) {
        text_message("Waiting for a reader of %s", path);
        fd = openat(place->directory, place->name, flags);
    }
    return fd;
}

static bool attach_stream(struct report_file *file, const struct place *place, GError **error)
{
    if (S_ISFIFO(place->status.st_mode) && !place_owner_is_trusted(&place->status))
        return fail(error, "it is a FIFO that belongs to user %u; choose another path",
                    place->status.st_uid);
    int fd = open_stream(place, file->pattern);
    if (fd < 0)
        return fail(error, "%s", g_strerror(errno));

    struct stat opened;
    bool same = place->descriptor >= 0 ||
                (fstat(fd, &opened) == 0 && opened.st_dev == place->status.st_dev &&
                 opened.st_ino == place->status.st_ino);
    file->stream = same ? fdopen(fd, "w") : NULL;
    if (file->stream)
        return true;
    close(fd);
    return fail(error, same ? "it is not open for writing" : "it was replaced as we opened it");
}

static bool name_failure(bool done, const char *path, GError **error)
{
    if (!done)
        g_prefix_error(error, "cannot write %s: ", path);
    return done;
}

struct report_file *report_file_open(const char *pattern, GError **error)
{
    struct report_file *file = g_new0(struct report_file, 1);
    file->pattern = g_strdup(pattern);
    g_autofree char *path = next_path(file, g_get_real_time() / 1000);

    struct draft draft = {.fd = -1};
    bool usable = place_find(path, &draft.place, error) &&
                  (is_stream(&draft.place) ? attach_stream(file, &draft.place, error)
                                           : draft_create(&draft, error));
    draft_end(&draft);
    if (!name_failure(usable, path, error))
        g_clear_pointer(&file, report_file_close);
    return file;
}

void report_file_close(struct report_file *file)
{
    if (file->stream)
        fclose(file->stream);
    g_free(file->pattern);
    g_free(file);
}

bool report_file_is_stream(const struct report_file *file)
{
    return file->stream != NULL;
}

static ssize_t pass_on(void *cookie, const char *piece, size_t size)
{
    struct relay *relay = cookie;
    if (!relay->locked)
        flockfile(relay->stream);
    relay->locked = true;
    if (!relay->failure && (fwrite(piece, 1, size, relay->stream) < size || fflush(relay->stream)))
        relay->failure = errno;
    return (ssize_t)size;
}

bool report_stream_write(FILE *stream, report_file_filler *fill, void *context, GError **error)
{
    struct relay relay = {.stream = stream};
    FILE *out = fopencookie(&relay, "w", (cookie_io_functions_t){.write = pass_on});
    if (!out)
        return fail(error, "%s", g_strerror(errno));
    g_autofree char *piece = g_malloc(REPORT_PIECE_SIZE);
    setvbuf(out, piece, _IOFBF, REPORT_PIECE_SIZE);
    fill(out, context);
    fclose(out);
    if (relay.locked)
        funlockfile(stream);
    return !relay.failure || fail(error, "%s", g_strerror(relay.failure));
}

static bool draft_fill(struct draft *draft, report_file_filler *fill, void *context, GError **error)
{
    FILE *out = fdopen(fcntl(draft->fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return fail(error, "%s", g_strerror(errno));
    fill(out, context);
    bool whole = !ferror(out);
    return (fclose(out) == 0 && whole) || fail(error, "%s", g_strerror(errno));
}

bool report_file_write(struct report_file *file, int64_t unix_time_ms, report_file_filler *fill,
                       void *context, GError **error)
{
    g_autofree char *path = next_path(file, unix_time_ms);
    file->written++;
    if (file->stream)
        return name_failure(report_stream_write(file->stream, fill, context, error), path, error);

    struct draft draft;
    bool done = draft_begin(&draft, path, error) && draft_fill(&draft, fill, context, error) &&
                draft_publish(&draft, error);
    draft_end(&draft);
    return name_failure(done, path, error);
}

static bool is_vacant(const struct place *place, GError **error)
{
    if (is_stream(place))
        return fail(error, "this format needs a regular file");
    return !place->exists || !S_ISREG(place->status.st_mode) || place->status.st_size == 0 ||
           fail(error, "it exists, and a recording is never replaced; remove it, or put %%t in the "
                       "name to get a new file each time");
}

int report_file_create(const char *pattern, GError **error)
{
    g_autofree char *path =
        next_path(&(struct report_file){.pattern = (char *)pattern}, g_get_real_time() / 1000);
    struct draft draft = {.fd = -1};
    bool done = place_find(path, &draft.place, error) && is_vacant(&draft.place, error) &&
                draft_create(&draft, error) && draft_publish(&draft, error);
    int fd = done ? g_steal_fd(&draft.fd) : -1;
    draft_end(&draft);
    name_failure(done, path, error);
    return fd;
}
