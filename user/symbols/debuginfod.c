#include "symbols/debuginfod.h"

#include "base/text.h"
#include "symbols/worker.h"
#include "target/files.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdio.h>

enum {
    MAX_DOWNLOAD_SECONDS = 120,
    MAX_FAILURE_SECONDS = 5
};

/* The library's own defaults would wait 90 s for a silent server, three times, for each file. */
static const char *const settings[][2] = {
    {"DEBUGINFOD_TIMEOUT", "10"},
    {"DEBUGINFOD_RETRY_LIMIT", "0"},
    {"DEBUGINFOD_MAXSIZE", "4000000000"},
};

struct debuginfod {
    GHashTable *paths; /* from build id; "" if the servers lack it */
    bool gave_up;
};

struct debuginfod *debuginfod_new(void)
{
    struct debuginfod *debuginfod = g_new0(struct debuginfod, 1);
    debuginfod->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return debuginfod;
}

void debuginfod_free(struct debuginfod *debuginfod)
{
    g_hash_table_unref(debuginfod->paths);
    g_free(debuginfod);
}

static char *download(struct debuginfod *debuginfod, const char *build_id,
                      struct progress *progress)
{
    g_autoptr(GByteArray) request = g_byte_array_new();
    g_byte_array_append(request, (const uint8_t *)build_id, strlen(build_id));
    struct worker_job job = {
        .kind = WORKER_DEBUGINFOD, .request = request, .max_seconds = MAX_DOWNLOAD_SECONDS};
    progress->action = "asking debuginfod for";
    int64_t start = g_get_monotonic_time();
    g_autoptr(GByteArray) reply = worker_run(&job, progress, NULL);
    if (reply && reply->len > 0)
        return g_strndup((const char *)reply->data, reply->len);
    /* Reports would wait as long again for every other module. */
    if (g_get_monotonic_time() - start > MAX_FAILURE_SECONDS * G_USEC_PER_SEC) {
        debuginfod->gave_up = true;
        progress_clear(progress);
        text_message("The debuginfod server is too slow and will not be asked again; check "
                     "DEBUGINFOD_URLS, or fill its cache first with debuginfod-find");
    }
    return g_strdup("");
}

int debuginfod_open(struct debuginfod *debuginfod, const char *build_id, struct progress *progress)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    char *path = g_hash_table_lookup(debuginfod->paths, build_id);
    if (!path && urls && *urls && !debuginfod->gave_up) {
        path = download(debuginfod, build_id, progress);
        g_hash_table_insert(debuginfod->paths, g_strdup(build_id), path);
    }
    return path && *path ? file_reopen(open(path, O_PATH | O_CLOEXEC)) : -1;
}

/* libdw loads libdebuginfod when it is installed, and asks it about a module that it can't find on
 * disk. So we describe a module that is nothing but a build id. */
void debuginfod_serve(const void *request, size_t size)
{
    const char *hex = request;
    g_autofree uint8_t *build_id = g_malloc(size / 2);
    for (size_t i = 0; i < size / 2; i++)
        build_id[i] = g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        setenv(settings[i][0], settings[i][1], false);

    char *no_directories = "", *found = NULL;
    Dwfl_Callbacks callbacks = {.debuginfo_path = &no_directories};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_module(session, "", 0, 1);
    if (dwfl_module_report_build_id(module, build_id, size / 2, 0) == 0) {
        autoclose int fd = dwfl_standard_find_debuginfo(module, NULL, "", 0, NULL, NULL, 0, &found);
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
        g_autofree char *path = g_file_read_link(link, NULL);
        fputs(path ? path : "", stdout);
    }
    free(found);
    dwfl_end(session);
}
