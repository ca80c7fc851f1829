#include "allocators/body.h"

/* jemalloc's largest entry point has a tenth of this. */
enum {
    MOST_INSTRUCTIONS = 30 * 1000
};

struct reader {
    struct code *code;
    struct body *body;
    uint64_t entry;
    GHashTable *stops, *seen;
    GQueue waiting;
};

static bool was_seen(const struct reader *reader, uint64_t address)
{
    return g_hash_table_contains(reader->seen, ADDRESS_KEY(address));
}

static const struct instruction *take(struct reader *reader, uint64_t address)
{
    struct body *body = reader->body;
    const struct instruction *instruction = code_at(reader->code, address);
    if (!instruction || body->instructions->len >= MOST_INSTRUCTIONS) {
        body->whole = false;
        return NULL;
    }
    g_hash_table_add(reader->seen, ADDRESS_KEY(address));
    g_ptr_array_add(body->instructions, (void *)instruction);

    if (jumps(instruction)) {
        uint64_t to = code_destination(reader->code, instruction).address;
        if (instruction->flow == FLOW_JUMP && code_leads_to_memset(reader->code, instruction))
            g_ptr_array_add(body->clearings, (void *)instruction);
        else if (!to ||
                 (to != reader->entry && g_hash_table_contains(reader->stops, ADDRESS_KEY(to))))
            g_ptr_array_add(body->departures, (void *)instruction);
        else
            g_queue_push_tail(&reader->waiting, ADDRESS_KEY(to));
    }
    return instruction;
}

/* Reading from end to end also finds the cases of a switch and the handlers of exceptions. */
static void read_function(struct reader *reader, const struct code_range *function)
{
    uint64_t address = function->start;
    for (const struct instruction *at; address < function->end && (at = take(reader, address));)
        address = at->next;
    if (address != function->end)
        reader->body->whole = false;
}

/* Without bounds, as in musl, follow the flow. */
static void read_run(struct reader *reader, uint64_t address)
{
    const struct instruction *at = take(reader, address);
    if (at && falls_through(at))
        g_queue_push_head(&reader->waiting, ADDRESS_KEY(at->next));
}

struct body *body_read(struct code *code, uint64_t entry, GHashTable *stops)
{
    struct body *body = g_new(struct body, 1);
    *body = (struct body){g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(), .whole = true};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct reader reader = {code, body, entry, stops, seen, G_QUEUE_INIT};

    g_queue_push_tail(&reader.waiting, ADDRESS_KEY(entry));
    while (body->whole && reader.waiting.length > 0) {
        uint64_t address = GPOINTER_TO_SIZE(g_queue_pop_head(&reader.waiting));
        if (was_seen(&reader, address))
            continue;
        const struct code_range *function = code_function(code, address);
        if (!function)
            read_run(&reader, address);
        else if (!was_seen(&reader, function->start))
            read_function(&reader, function);
        /* A jump into the middle of an instruction means that we may have decoded data. */
        if (!was_seen(&reader, address))
            body->whole = false;
    }
    g_queue_clear(&reader.waiting);
    return body;
}

void body_free(struct body *body)
{
    g_ptr_array_unref(body->instructions);
    g_ptr_array_unref(body->departures);
    g_ptr_array_unref(body->clearings);
    g_free(body);
}
