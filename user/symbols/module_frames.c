#include "symbols/module_frames.h"

#include "base/text.h"
#include "symbols/reader/reader.h"
#include "symbols/worker.h"

/* The reader limits its own CPU time. This is for a file system that never answers. */
enum {
    MAX_SECONDS = 60
};

static const char *const pass_problems[PASS_COUNT] = {
    [PASS_SYMBOLS] = "its symbols are damaged, too large or too slow to read",
    [PASS_DEMANGLING] = "one of its symbols cannot be demangled",
    [PASS_DWARF] = "its DWARF is damaged, too large or too slow to read",
};

struct cursor {
    const uint8_t *at;
    size_t left;
};

static char *take_text(struct cursor *cursor, size_t size)
{
    char *text = size ? g_strndup((const char *)cursor->at, size) : NULL;
    cursor->at += size;
    cursor->left -= size;
    return text;
}

/* Fails at a record that the reader's death cut short. */
static bool take_record(struct cursor *cursor, struct record *record)
{
    if (cursor->left < sizeof *record)
        return false;
    memcpy(record, cursor->at, sizeof *record);
    cursor->at += sizeof *record;
    cursor->left -= sizeof *record;
    return cursor->left >= (size_t)record->text_size + record->file_size;
}

static void add_frame(GPtrArray *chain, const struct module *module, struct frame fields)
{
    fields.kind = FRAME_NATIVE;
    fields.module = module_name(module);
    fields.module_path = module_path(module);
    fields.build_id = module_build_id(module);
    g_ptr_array_add(chain, frame_new(&fields));
}

static void end_chain(GPtrArray *chain, struct backtrace **slot)
{
    g_clear_pointer(slot, backtrace_unref);
    *slot = backtrace_new((struct frame **)chain->pdata, chain->len, true);
    g_ptr_array_set_size(chain, 0);
}

unsigned module_frames_parse(const GByteArray *reply, const struct module *module,
                             struct addresses addresses, struct backtrace **chains, char **problem)
{
    memset(chains, 0, addresses.count * sizeof *chains);
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    struct cursor cursor = {reply->data, reply->len};
    unsigned passes = 0;
    for (struct record record; take_record(&cursor, &record) && record.index < addresses.count;) {
        g_autofree char *text = take_text(&cursor, record.text_size);
        g_autofree char *file = take_text(&cursor, record.file_size);
        if (record.kind == RECORD_PASS_END)
            passes++;
        if (record.kind == RECORD_PROBLEM && !*problem)
            *problem = g_steal_pointer(&text);
        if (record.kind == RECORD_INLINED || record.kind == RECORD_FUNCTION)
            add_frame(chain, module,
                      (struct frame){.function = text,
                                     .file = file,
                                     .line = record.line,
                                     .address = addresses.values[record.index],
                                     .inlined = record.kind == RECORD_INLINED});
        if (record.kind == RECORD_FUNCTION)
            end_chain(chain, &chains[record.index]);
    }
    g_ptr_array_set_size(chain, 0);
    for (size_t i = 0; i < addresses.count; i++) {
        if (!chains[i]) {
            add_frame(chain, module, (struct frame){.address = addresses.values[i]});
            end_chain(chain, &chains[i]);
        }
    }
    return passes;
}

static GByteArray *ask_reader(const struct debug_search *search, const struct module *module,
                              unsigned passes, struct addresses addresses, char **problem)
{
    if (passes == 0)
        return g_byte_array_new();
    search->progress->subject = module_name(module);
    __attribute__((cleanup(debug_files_close))) struct debug_files files =
        debug_files_open(search, module);
    if (files.module < 0 && files.debug < 0)
        *problem = g_strdup("the file was overwritten after it was loaded");
    struct reader_request header = {files, passes, module_is_go(module)};
    g_autoptr(GByteArray) request = g_byte_array_new();
    g_byte_array_append(request, (const uint8_t *)&header, sizeof header);
    g_byte_array_append(request, (const uint8_t *)addresses.values,
                        addresses.count * sizeof *addresses.values);
    int fds[] = {files.module, files.debug, files.shared};
    struct worker_job job = {WORKER_READER, request, fds, G_N_ELEMENTS(fds), MAX_SECONDS};
    search->progress->action = "reading names from";
    g_autoptr(GError) error = NULL;
    GByteArray *reply = worker_run(&job, search->progress, &error);
    if (!reply && !*problem)
        *problem = g_strdup(error->message);
    return reply;
}

void module_frames_name(const struct debug_search *search, const struct module *module,
                        struct module_troubles *troubles, struct addresses addresses,
                        struct backtrace **chains)
{
    g_autofree char *problem = NULL;
    unsigned asked = PASS_COUNT - troubles->passes_lost;
    g_autoptr(GByteArray) reply = ask_reader(search, module, asked, addresses, &problem);
    unsigned done =
        module_frames_parse(reply ? reply : &(GByteArray){0}, module, addresses, chains, &problem);
    if (reply && done < asked) {
        troubles->passes_lost = PASS_COUNT - done;
        if (!problem)
            problem = g_strdup(pass_problems[done]);
    }
    if (problem && !troubles->told) {
        troubles->told = true;
        progress_clear(search->progress);
        text_message("Frames in %s may lack names or lines: %s", module_path(module), problem);
    }
}
