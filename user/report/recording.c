/* A recording as one of the outputs. */
#include "report/format.h"
#include "store/recorder.h"

static void *open_recording(const char *path, G_GNUC_UNUSED const struct report_options *options,
                            GError **error)
{
    return recorder_open(path, error);
}

static bool write_recording(void *recorder, struct snapshot *snapshot, GError **error)
{
    return recorder_add(recorder, snapshot, error);
}

static void close_recording(void *recorder)
{
    recorder_close(recorder);
}

const struct stateful_writer recording_writer = {open_recording, write_recording, close_recording};
