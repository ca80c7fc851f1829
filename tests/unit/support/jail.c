#include "jail.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_in_jail(const char *root, int ready)
{
    bool jailed = chroot(root) == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(root) == 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (jailed && write(ready, "", 1) == 1)
        pause();
    _exit(1);
}

int jail_set_up(void **state)
{
    unsetenv("DEBUGINFOD_URLS");
    struct jail *jail = *state = g_new0(struct jail, 1);
    jail->root = g_dir_make_tmp("nmt-jail-XXXXXX", NULL);
    jail->symbolizer = symbolizer_new();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    if ((jail->pid = fork()) == 0)
        wait_in_jail(jail->root, ends[1]);
    close(ends[1]);
    char byte;
    if (read(ends[0], &byte, 1) == 1)
        assert_non_null(jail->target = target_open(jail->pid, NULL));
    return close(ends[0]);
}

struct jail *jail_get(void **state)
{
    struct jail *jail = *state;
    if (!jail->target) {
        print_message("chroot needs root or user namespaces\n");
        skip();
    }
    return jail;
}

void jail_end_process(struct jail *jail)
{
    if (jail->pid > 0 && kill(jail->pid, SIGKILL) == 0)
        waitpid(jail->pid, NULL, 0);
    jail->pid = 0;
}

int jail_tear_down(void **state)
{
    g_autofree struct jail *jail = *state;
    jail_end_process(jail);
    const char *remove[] = {"/bin/rm", "-r", jail->root, NULL};
    g_spawn_sync(NULL, (char **)remove, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL);
    g_clear_pointer(&jail->target, target_unref);
    symbolizer_free(jail->symbolizer);
    g_free(jail->root);
    return 0;
}

void jail_run(const struct jail *jail, const char *script)
{
    static const char prelude[] =
        "SAMPLES=$0\n"
        "by_id() {\n"
        "  path=$(readelf -n \"$1\" 2>/dev/null |\n"
        "    sed -n 's|.*Build ID: \\(..\\)\\(.*\\)|usr/lib/debug/.build-id/\\1/\\2.debug|p')\n"
        "  mkdir -p \"${path%/*}\" && echo \"$path\"\n"
        "}\n";
    g_autofree char *whole = g_strconcat(prelude, script, NULL);
    g_autofree char *samples = g_canonicalize_filename(SAMPLES, NULL);
    const char *argv[] = {"/bin/sh", "-ec", whole, samples, NULL};
    int status = -1;
    g_spawn_sync(jail->root, (char **)argv, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL);
    assert_int_equal(status, 0);
}

struct module *jail_module(const struct jail *jail, const char *path)
{
    g_autofree char *outer = g_build_filename(jail->root, path, NULL);
    struct module *module = module_from_fd(open(outer, O_RDONLY | O_CLOEXEC), outer, NULL);
    assert_non_null(module);
    return module;
}

struct backtrace *jail_name(const struct jail *jail, struct module *module, uint64_t address)
{
    g_autofree struct stack *stack = g_malloc0(sizeof *stack + sizeof(struct location *));
    stack->depth = 1;
    stack->locations[0] = &(struct location){
        .kind = module ? FRAME_NATIVE : FRAME_JIT, .module = module, .address = address};
    struct backtrace *backtrace;
    symbolizer_name(jail->symbolizer, jail->target, (const struct stack *[]){stack}, 1, &backtrace);
    return backtrace;
}

static struct sample_call noted;

static void note(int first, int second, int third)
{
    noted = (struct sample_call){(uint64_t)__builtin_return_address(0) - 1, {first, second, third}};
}

struct sample_call sample_call(const char *library)
{
    g_autofree char *path = g_build_filename(SAMPLES, library, NULL);
    void *handle = dlopen(path, RTLD_NOW);
    assert_non_null(handle);
    ((void (*)(typeof(note) *))dlsym(handle, "sample"))(note);
    struct link_map *loaded;
    dlinfo(handle, RTLD_DI_LINKMAP, &loaded);
    noted.address -= loaded->l_addr;
    dlclose(handle);
    return noted;
}

void assert_sample_frames(const struct jail *jail, struct module *module, const char *library)
{
    static const char *const functions[] = {"inner", "middle", "hidden"};
    struct sample_call call = sample_call(library);
    struct backtrace *backtrace = jail_name(jail, module, call.address);
    assert_int_equal(backtrace->depth, 3);
    for (int i = 0; i < 3; i++) {
        const struct frame *frame = backtrace->frames[i];
        assert_non_null(frame->function);
        assert_string_equal(frame->function, functions[i]);
        assert_true(g_str_has_suffix(frame->file, "tests/symbols/sample.c"));
        assert_int_equal(frame->line, call.lines[i]);
        assert_int_equal(frame->inlined, i < 2);
        assert_int_equal(frame->address, call.address);
        assert_string_equal(frame->module, "libsample.so.1");
    }
    backtrace_unref(backtrace);
}

void assert_sample_function(const struct jail *jail, struct module *module, const char *function)
{
    struct backtrace *backtrace = jail_name(jail, module, sample_call("gcc.so").address);
    assert_int_equal(backtrace->depth, 1);
    const struct frame *frame = backtrace->frames[0];
    assert_string_equal(frame->function ? frame->function : "(none)",
                        function ? function : "(none)");
    assert_int_equal(frame->line, 0);
    assert_string_equal(frame->module, "libsample.so.1");
    backtrace_unref(backtrace);
}
