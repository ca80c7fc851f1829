#include "unwind/rule_table.h"

#include <glib.h>

static struct rule_entry *find(struct rule_entry *table, uint64_t key)
{
    for (uint32_t probe = 0; probe < RULE_PROBES; probe++) {
        struct rule_entry *entry = &table[rule_index(key, probe)];
        if ((entry->check ^ entry->rule) == key)
            return entry;
    }
    return NULL;
}

/* The victim is random, so that two hot rules cannot keep pushing each other out. */
static struct rule_entry *make_room(struct rule_entry *table, uint64_t key)
{
    for (uint32_t probe = 0; probe < RULE_PROBES; probe++) {
        struct rule_entry *entry = &table[rule_index(key, probe)];
        if (!entry->rule)
            return entry;
    }
    return &table[rule_index(key, g_random_int() % RULE_PROBES)];
}

void rule_table_put(struct rule_entry *table, uint32_t space, uint64_t address, union rule rule)
{
    uint64_t key = rule_key(space, address);
    struct rule_entry *entry = find(table, key);
    if (!entry || entry->rule != rule.bits)
        *(entry ? entry : make_room(table, key)) = (struct rule_entry){key ^ rule.bits, rule.bits};
}

void rule_table_remove(struct rule_entry *table, uint32_t space, uint64_t address)
{
    struct rule_entry *entry = find(table, rule_key(space, address));
    if (entry)
        *entry = (struct rule_entry){0};
}
