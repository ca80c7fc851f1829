#include "target/module_private.h"

#include "base/error.h"
#include "target/files.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_DYNAMIC_ENTRIES = 4096
};

static char *read_name_at(const struct module *module, uint64_t address)
{
    char name[NAME_MAX + 1] = "";
    uint64_t offset;
    if (!module_file_offset(module, address, &offset) ||
        pread(module->fd, name, NAME_MAX, (off_t)offset) <= 0 || !*name)
        return NULL;
    return g_strdup(name);
}

static char *read_soname(const struct module *module, const Elf64_Phdr *dynamic)
{
    size_t count = MIN(dynamic->p_filesz / sizeof(Elf64_Dyn), MAX_DYNAMIC_ENTRIES);
    g_autofree Elf64_Dyn *entries = g_new(Elf64_Dyn, count);
    if (count == 0 || !file_read(module->fd, dynamic->p_offset, entries, count * sizeof *entries))
        return NULL;
    uint64_t strings = 0, soname = 0;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == DT_STRTAB)
            strings = entries[i].d_un.d_ptr;
        else if (entries[i].d_tag == DT_SONAME)
            soname = entries[i].d_un.d_val;
    }
    return strings && soname ? read_name_at(module, strings + soname) : NULL;
}

static bool has_go_note(Elf *elf, const Elf64_Phdr *segment)
{
    Elf_Data *notes =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name, contents;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &contents));)
        if (note.n_namesz >= sizeof "Go" && !memcmp((char *)notes->d_buf + name, "Go", sizeof "Go"))
            return true;
    return false;
}

static bool read_headers(struct module *module, GError **error)
{
    g_autoptr(Elf) elf = elf_file_begin(module->fd, error);
    if (!elf)
        return false;
    GElf_Phdr segment, dynamic = {0};
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            g_array_append_val(module->segments, segment);
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
        else if (segment.p_type == PT_NOTE)
            module->is_go |= has_go_note(elf, &segment);
    }
    if (module->segments->len == 0)
        return fail(error, "it has no loadable segment");
    module->is_go |= elf_file_section(elf, ".go.buildinfo") || elf_file_section(elf, ".gopclntab");
    module->build_id = elf_file_build_id(elf);
    module->name = read_soname(module, &dynamic);
    if (!module->name)
        module->name = g_path_get_basename(module->path);
    return true;
}

struct module *module_from_fd(int fd, const char *path, GError **error)
{
    struct module *module = g_new0(struct module, 1);
    g_atomic_ref_count_init(&module->references);
    module->fd = fd;
    module->path = g_strdup(path);
    module->segments = g_array_new(FALSE, FALSE, sizeof(Elf64_Phdr));
    fstat(fd, &module->status);
    if (read_headers(module, error))
        return module;
    g_prefix_error(error, "cannot read %s: ", path);
    module_free(module);
    return NULL;
}

void module_free(struct module *module)
{
    g_datalist_clear(&module->data);
    file_close(&module->fd);
    g_array_unref(module->segments);
    g_free(module->path);
    g_free(module->name);
    g_free(module->build_id);
    g_free(module);
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_name(const struct module *module)
{
    return module->name;
}

const char *module_build_id(const struct module *module)
{
    return module->build_id;
}

int module_fd(const struct module *module)
{
    return module->fd;
}

bool module_is_go(const struct module *module)
{
    return module->is_go;
}

bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool module_is_unchanged(const struct module *module)
{
    struct stat now;
    return fstat(module->fd, &now) == 0 && same_file(&now, &module->status);
}

void module_set_data(struct module *module, GQuark key, void *data, GDestroyNotify destroy)
{
    g_datalist_id_set_data_full(&module->data, key, data, destroy);
}

void *module_get_data(struct module *module, GQuark key)
{
    return g_datalist_id_get_data(&module->data, key);
}

Elf *module_begin_elf(const struct module *module)
{
    return elf_file_begin(module->fd, NULL);
}

bool module_bias(const struct module *module, const struct mapping *code, uint64_t *bias)
{
    bool executable = code->protection == PROT_NONE || (code->protection & PROT_EXEC);
    const Elf64_Phdr *best = NULL;
    for (unsigned i = 0; i < module->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(module->segments, Elf64_Phdr, i);
        if (segment->p_offset >= code->offset + (code->end - code->start) ||
            segment->p_offset + segment->p_filesz <= code->offset)
            continue;
        /* Some linkers let segments share a page of the file, each at an address of its own. */
        if (!best || (bool)(best->p_flags & PF_X) != executable)
            best = segment;
    }
    if (best)
        *bias = (code->start - code->offset) - (best->p_vaddr - best->p_offset);
    return best;
}

bool module_file_offset(const struct module *module, uint64_t address, uint64_t *offset)
{
    for (unsigned i = 0; i < module->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(module->segments, Elf64_Phdr, i);
        if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz) {
            *offset = segment->p_offset + (address - segment->p_vaddr);
            return true;
        }
    }
    return false;
}

void module_visit_symbols(const struct module *module,
                          void (*visit)(const struct symbol *symbol, void *context), void *context)
{
    g_autoptr(Elf) elf = module_begin_elf(module);
    if (elf)
        elf_file_visit_symbols(elf, visit, context);
}

static void keep_if_wanted(const struct symbol *symbol, void *wanted)
{
    struct symbol *found = symbol->defined ? g_hash_table_lookup(wanted, symbol->name) : NULL;
    if (found && (!found->defined || (symbol->global && !found->global))) {
        const char *name = found->name;
        *found = *symbol;
        found->name = name;
    }
}

void module_find_symbols(const struct module *module, const char *const *names, size_t count,
                         struct symbol *found)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        found[i] = (struct symbol){.name = names[i]};
        g_hash_table_insert(wanted, (char *)names[i], &found[i]);
    }
    module_visit_symbols(module, keep_if_wanted, wanted);
    /* A name may have been asked for twice. */
    for (size_t i = 0; i < count; i++)
        found[i] = *(struct symbol *)g_hash_table_lookup(wanted, names[i]);
}
