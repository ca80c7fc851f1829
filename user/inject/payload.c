#include "inject/payload.h"

#include "arch/arch.h"
#include "base/embed.h"
#include "base/error.h"
#include "events.h"
#include "target/files.h"

#include <sys/mman.h>
#include <unistd.h>

EMBED(sampler_file, "sampler.elf");

#define NAME(name, shape) #name,
#define SYMBOL(name, shape) "hook_" #name,

const char *const hook_names[HOOK_COUNT] = {SAMPLER_HOOKS(NAME)};
static const char *const hook_symbols[HOOK_COUNT] = {SAMPLER_HOOKS(SYMBOL)};

static const struct {
    const char *symbol;
    enum event_kind event;
} probes[] = {
    {"probe_free", EVENT_FREE},
    {"probe_resized", EVENT_RELEASE_BLOCK},
    {"probe_not_resized", EVENT_RESTORE_BLOCK},
    {"probe_resize", EVENT_HOLD_BLOCK},
    {"probe_alloc", EVENT_ALLOCATE},
};

static uint64_t address_of(const struct module *module, const char *name)
{
    struct symbol symbol;
    module_find_symbols(module, &name, 1, &symbol);
    g_assert(symbol.address);
    return symbol.address;
}

struct payload *payload_new(GError **error)
{
    size_t size = (uintptr_t)sampler_file_end - (uintptr_t)sampler_file;
    autoclose int file = memfd_create(SAMPLER_NAME, MFD_CLOEXEC);
    if (file < 0 || write(file, sampler_file, size) != (ssize_t)size) {
        fail(error, "cannot make a copy of the sampler: %s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(Module) module = module_from_fd(g_steal_fd(&file), SAMPLER_NAME, error);
    if (!module)
        return NULL;

    struct payload *payload = g_new(struct payload, 1);
    *payload = (struct payload){.bytes = sampler_file,
                                .size = size,
                                .state = address_of(module, "sampler_state"),
                                .points = g_array_new(FALSE, FALSE, sizeof(struct probe_point))};
    for (int hook = 0; hook < HOOK_COUNT; hook++)
        payload->hooks[hook] = address_of(module, hook_symbols[hook]);
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        uint64_t address = address_of(module, probes[i].symbol);
        struct probe_point point = {address, address, .emulated = true,
                                    .call = {.kind = CALL_SAMPLER,
                                             .pointer = arch_argument_register(1),
                                             .size = arch_argument_register(2),
                                             .count = probes[i].event}};
        g_array_append_val(payload->points, point);
    }
    return payload;
}

void payload_free(struct payload *payload)
{
    g_array_unref(payload->points);
    g_free(payload);
}

bool payload_is_in(const struct payload *payload, int file)
{
    g_autofree char *contents = g_malloc(payload->size + 1);
    return pread(file, contents, payload->size + 1, 0) == (ssize_t)payload->size &&
           !memcmp(contents, payload->bytes, payload->size);
}
