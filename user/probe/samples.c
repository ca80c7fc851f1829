#include "probe/samples.h"

#include "probe/private.h"

#include <bpf/bpf.h>

struct sweep {
    int map;
    struct sample_key key;
    struct ledger_cut cut;
};

static void forget_blocks(const struct block *blocks, size_t count, void *context)
{
    struct sweep *sweep = context;
    for (size_t i = 0; i < count; i++) {
        sweep->key.address = blocks[i].address;
        sweep->key.heap =
            g_array_index(sweep->cut.sites, struct site_totals, blocks[i].site).key.heap;
        bpf_map_delete_elem(sweep->map, &sweep->key);
    }
}

void samples_forget(struct probes *probes, int slot, uint32_t execs, struct ledger *ledger)
{
    struct sweep sweep = {
        .map = bpf_map__fd(probes->bpf->maps.samples),
        .key = {.serial = probes_shared(probes)->processes[slot].serial, .execs = execs},
    };
    ledger_cut(ledger, &sweep.cut);
    ledger_visit_blocks(ledger, forget_blocks, &sweep);
    ledger_cut_clear(&sweep.cut);
}
