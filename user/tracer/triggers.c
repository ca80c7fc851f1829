#include "tracer/triggers.h"

#include "base/text.h"
#include "base/units.h"

static bool has_allocated_more(struct trigger_state *state, const struct image *image,
                               uint64_t every)
{
    uint64_t multiples = image->counters.allocated_bytes / every;
    if (multiples == state->multiples)
        return false;
    state->multiples = multiples;
    text_message("nmt-bpf: pid %d has allocated %s in all", target_pid(image->target),
                 units_size(image->counters.allocated_bytes, 0).text);
    return true;
}

static bool has_passed_rss(struct trigger_state *state, struct image *image, uint64_t threshold)
{
    uint64_t rss = target_status_number(image->target, "VmRSS") * KB;
    /* A process that hovers at the threshold must not cause a report each time it crosses it. */
    if (rss < threshold - threshold / 10)
        state->above = false;
    if (state->above || rss < threshold)
        return false;
    text_message("nmt-bpf: pid %d has passed %s resident", target_pid(image->target),
                 units_size(threshold, 0).text);
    return state->above = true;
}

bool triggers_poll(struct trigger_state *state, struct image *image, const struct config *config)
{
    if (state->serial != image->serial)
        *state = (struct trigger_state){.serial = image->serial};
    bool due = config->dump_every && has_allocated_more(state, image, config->dump_every);
    return (config->dump_at_rss && has_passed_rss(state, image, config->dump_at_rss)) || due;
}
