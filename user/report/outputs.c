#include "report/outputs.h"

#include "base/error.h"
#include "report/file.h"
#include "report/format.h"
#include "report/hide_native.h"
#include "report/timeline.h"

#include <sys/stat.h>

struct output {
    const struct format *format;
    struct report_file *file; /* NULL for the terminal, and for a stateful format */
    void *state;
};

struct outputs {
    const struct report_options *options;
    FILE *terminal;
    GArray *all; /* struct output */
    struct timeline *timeline;
};

struct job {
    report_writer *write;
    const struct snapshot *snapshot;
    const struct report_options *options;
};

static void output_clear(void *data)
{
    struct output *output = data;
    if (output->state)
        output->format->stateful->close(output->state);
    g_clear_pointer(&output->file, report_file_close);
}

static bool add_output(struct outputs *outputs, const struct format *format, const char *path,
                       GError **error)
{
    struct output output = {.format = format};
    if (format->stateful && !(output.state = format->stateful->open(path, outputs->options, error)))
        return false;
    if (!format->stateful && path && !(output.file = report_file_open(path, error)))
        return false;
    if (format->write == html_write && !outputs->timeline)
        outputs->timeline = timeline_new();
    g_array_append_val(outputs->all, output);
    return true;
}

/* A name such as /dev/stdout has no extension to go by, so it gets what the terminal gets. */
static const struct format *format_of_file(const char *path, const struct format *on_terminal,
                                           GError **error)
{
    struct stat status;
    bool is_stream = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if ((is_stream || g_str_has_prefix(path, "/dev/")) && !g_str_has_prefix(path, "/dev/shm/") &&
        on_terminal->write && !format_by_extension(path, NULL))
        return on_terminal;
    return format_by_extension(path, error);
}

static bool add_outputs(struct outputs *outputs, GError **error)
{
    const struct report_options *options = outputs->options;
    const struct format *on_terminal = format_by_name(options->format, error);
    if (!on_terminal)
        return false;
    for (guint i = 0; options->files && i < options->files->len; i++) {
        const char *path = options->files->pdata[i];
        const struct format *format = format_of_file(path, on_terminal, error);
        if (!format || !add_output(outputs, format, path, error))
            return false;
    }
    /* Last, so that whoever sees a report there can count on the files. */
    return add_output(outputs, on_terminal, NULL, error);
}

struct outputs *outputs_open(const struct report_options *options, FILE *terminal, GError **error)
{
    struct outputs *outputs = g_new0(struct outputs, 1);
    outputs->options = options;
    outputs->terminal = terminal;
    outputs->all = g_array_new(FALSE, FALSE, sizeof(struct output));
    g_array_set_clear_func(outputs->all, output_clear);
    if (!add_outputs(outputs, error))
        g_clear_pointer(&outputs, outputs_close);
    return outputs;
}

void outputs_close(struct outputs *outputs)
{
    g_array_unref(outputs->all);
    g_clear_pointer(&outputs->timeline, timeline_free);
    g_free(outputs);
}

struct timeline *outputs_timeline(struct outputs *outputs)
{
    return outputs->timeline;
}

static void run_job(FILE *out, void *context)
{
    const struct job *job = context;
    hide_native_and_write(job->write, out, job->snapshot, job->options);
}

static bool write_output(struct outputs *outputs, struct output *output, struct snapshot *snapshot,
                         struct job job, GError **error)
{
    if (output->state)
        return output->format->stateful->write(output->state, snapshot, error);
    job.write = output->format->write;
    if (output->file)
        return report_file_write(output->file, snapshot->unix_time_ms, run_job, &job, error);
    if (report_stream_write(outputs->terminal, run_job, &job, error))
        return true;
    g_prefix_error(error, "cannot write the report: ");
    return false;
}

bool outputs_write(struct outputs *outputs, struct snapshot *snapshot, GError **error)
{
    struct report_options options = *outputs->options;
    options.timeline = outputs->timeline;
    if (outputs->timeline)
        timeline_add(outputs->timeline, snapshot);
    struct job job = {.snapshot = snapshot, .options = &options};

    bool done = true;
    for (guint i = 0; i < outputs->all->len; i++) {
        struct output *output = &g_array_index(outputs->all, struct output, i);
        done &= write_output(outputs, output, snapshot, job, done ? error : NULL);
    }
    return done;
}
