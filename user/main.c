#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "tracer/check.h"
#include "tracer/tracer.h"

static int run(const struct config *config, GError **error)
{
    switch (config->command) {
    case COMMAND_MAP:
        return !command_map(config, error);
    case COMMAND_CTL:
        return !command_ctl(config, error);
    case COMMAND_CHECK:
        return check_run(config);
    case COMMAND_REPORT:
        return !replay(&config->replay, &config->report, error);
    default:
        return tracer_run(config, error);
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    struct config *config = config_parse(argc, argv, &error);
    int status = config ? run(config, &error) : 0;
    g_clear_pointer(&config, config_free);
    if (!error)
        return status;
    text_message("nmt-bpf: %s", error->message);
    return error->domain == NMT_ERROR ? error->code : ERROR_FAILED;
}
