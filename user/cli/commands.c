#include "cli/commands.h"

#include "base/error.h"
#include "base/units.h"
#include "report/map.h"
#include "serve/control_client.h"
#include "serve/control_request.h"
#include "snapshot/inspect.h"

#include <errno.h>
#include <string.h>

static pid_t given_pid(const struct config *config)
{
    return config->pids->len ? g_array_index(config->pids, pid_t, 0) : 0;
}

static GString *request_line(const struct report_options *report, const char *words)
{
    GString *line = g_string_new(NULL);
    g_string_append_printf(line, "format=%s ", report->format);
    if (report->scale)
        g_string_append_printf(line, "scale=%s ", units_scale_name(report->scale));
    if (report->top_given)
        g_string_append_printf(line, "top=%u ", report->top);
    g_string_append(line, words);
    g_strdelimit(line->str, "\r\n", ' ');
    return line;
}

bool command_ctl(const struct config *config, GError **error)
{
    g_autofree char *words = g_strjoinv(" ", config->request);
    g_autoptr(GString) line = request_line(&config->report, words);
    struct request request;
    struct found_tracer tracer;
    pid_t pid = given_pid(config);
    if (!request_parse(line->str, &request, error) || !control_find(pid, &tracer, error))
        return false;
    if (pid && pid != tracer.pid)
        g_string_append_printf(line, " pid=%d", pid);
    return control_ask(&tracer.address, line->str, stdout, error);
}

static bool map_from_proc(const struct config *config, GError **error)
{
    struct category_rules *rules = category_rules_load(config->categories_path, error);
    if (!rules)
        return false;
    g_autoptr(Snapshot) snapshot = inspect_process(given_pid(config), rules, error);
    if (snapshot) {
        bool as_json = strcmp(config->report.format, "json") == 0;
        (as_json ? map_write_json : map_write_text)(stdout, snapshot, &config->report);
    }
    category_rules_free(rules);
    return snapshot && ((fflush(stdout) == 0 && !ferror(stdout)) ||
                        fail(error, "cannot write the map: %s", g_strerror(errno)));
}

bool command_map(const struct config *config, GError **error)
{
    struct found_tracer tracer;
    pid_t pid = given_pid(config);
    /* A tracer would go by its own rules. */
    if (config->categories_path || !control_find(pid, &tracer, NULL) || tracer.pid == pid)
        return map_from_proc(config, error);
    g_autofree char *words = g_strdup_printf("map pid=%d", pid);
    g_autoptr(GString) line = request_line(&config->report, words);
    return control_ask(&tracer.address, line->str, stdout, error);
}
