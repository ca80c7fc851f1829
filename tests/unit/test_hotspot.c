/* Reading a real JVM, and being pointed at the wrong places in it. */
#include "runtime/hotspot/epoch.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/points.h"
#include "runtime/hotspot/ranges.h"
#include "runtime/hotspot/rules.h"
#include "runtime/hotspot/threads.h"
#include "snapshot/frame.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cmocka.h>

struct jvm {
    GPid pid;
    int input, output;
    struct target *target;
    GArray *mappings;
    struct loaded_module library;
    struct vm *vm;
    struct survey *survey;
};

static void find_library(struct jvm *jvm)
{
    struct module_cache *cache = module_cache_new();
    for (guint i = 0; i < jvm->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(jvm->mappings, struct mapping, i);
        if (g_str_has_suffix(mapping->path, "/libjvm.so") && (mapping->protection & PROT_EXEC)) {
            jvm->library.module = module_open(cache, jvm->target, mapping, NULL);
            assert_true(module_bias(jvm->library.module, mapping, &jvm->library.bias));
        }
    }
    module_cache_free(cache);
}

static int start_jvm(void **state)
{
    struct jvm *jvm = *state = g_new0(struct jvm, 1);
    char *command[] = {DEBIAN_JDK "/bin/java",
                       "-Xmx64m",
                       "-XX:-SegmentedCodeCache",
                       "-Xbatch",
                       "-cp",
                       JVM_PROGRAMS,
                       "Compile",
                       ".",
                       "0",
                       NULL};
    char ready;
    assert_true(g_spawn_async_with_pipes(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                         &jvm->pid, &jvm->input, &jvm->output, NULL, NULL));
    assert_int_equal(read(jvm->output, &ready, 1), 1);
    jvm->target = target_open(jvm->pid, NULL);
    jvm->mappings = maps_read_with_usage(jvm->target, NULL);
    find_library(jvm);
    jvm->vm = vm_open(jvm->target, &jvm->library, tags_read(jvm->library.module));
    assert_non_null(jvm->vm);
    jvm->survey =
        survey_new(jvm->target, jvm->mappings, residency_new(jvm->target, jvm->mappings, false));
    ranges_label(jvm->vm, jvm->survey);
    threads_label(jvm->vm, jvm->survey);
    return 0;
}

static int stop_jvm(void **state)
{
    g_autofree struct jvm *jvm = *state;
    close(jvm->input);
    waitpid(jvm->pid, NULL, 0);
    close(jvm->output);
    residency_free(jvm->survey->residency);
    survey_free(jvm->survey);
    g_ptr_array_unref((GPtrArray *)jvm->vm->tag_names);
    vm_free(jvm->vm);
    module_unref(jvm->library.module);
    g_array_unref(jvm->mappings);
    target_unref(jvm->target);
    return 0;
}

static const struct label *find_label(const struct jvm *jvm, const char *owner)
{
    for (guint i = 0; i < jvm->survey->labels->len; i++)
        if (g_strcmp0(g_array_index(jvm->survey->labels, struct label, i).owner, owner) == 0)
            return &g_array_index(jvm->survey->labels, struct label, i);
    fail_msg("no label for %s", owner);
    abort();
}

static void reads_the_version_tags_and_heap(void **state)
{
    const struct jvm *jvm = *state;
    const struct label *heap = find_label(jvm, "Java heap");
    assert_int_equal(jvm->vm->version, 17);
    assert_string_equal(jvm->vm->tag_names->pdata[0], "Java Heap");
    assert_int_equal(heap->end - heap->start, 64 << 20);
}

static void refuses_a_library_that_is_not_at_its_place(void **state)
{
    const struct jvm *jvm = *state;
    assert_int_not_equal(vm_find_heap_variable(jvm->target, &jvm->library), 0);
    for (uint64_t error = 8; error < 1 << 30; error *= 2) {
        struct loaded_module shifted = {jvm->library.module, jvm->library.bias + error};
        assert_int_equal(vm_find_heap_variable(jvm->target, &shifted), 0);
    }
}

static void every_probe_is_emulated_and_none_is_a_return_probe(void **state)
{
    const struct jvm *jvm = *state;
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(struct probe_point));
    points_find(jvm->library.module, points);
    assert_int_equal(points->len, 9);
    for (guint i = 0; i < points->len; i++) {
        assert_true(g_array_index(points, struct probe_point, i).emulated);
        assert_false(g_array_index(points, struct probe_point, i).call.has_return_probe);
    }
}

static const char *outermost_name(struct frames *frames, const struct jvm *jvm, uint64_t address,
                                  uint64_t extra)
{
    const GPtrArray *named =
        frames_name(frames, jvm->vm, (struct raw_frame){address, extra}, epoch_now(jvm->vm));
    return named && named->len ? ((struct frame *)named->pdata[named->len - 1])->function : NULL;
}

static void a_frame_that_fails_its_check_has_no_name(void **state)
{
    const struct jvm *jvm = *state;
    struct frames *frames = frames_new();
    unsigned methods = 0;
    const struct label *code = find_label(jvm, "code cache");
    for (uint64_t address = code->start; address < code->start + (2 << 20); address += 251) {
        struct blob blob = code_find_blob(jvm->vm, address);
        union compiled_rule rule;
        assert_true(rules_find(jvm->vm, address, &rule.rule));
        if (blob.kind != BLOB_METHOD || rule.kind != RULE_COMPILED)
            continue;
        methods++;
        uint64_t extra = (uint64_t)rule.guard << 8 | RAW_FRAME_COMPILED;
        assert_int_equal(vm_read(jvm->vm, address - rule.guard_distance, 4), blob.compile_id);
        assert_non_null(outermost_name(frames, jvm, address, extra));
        assert_null(outermost_name(frames, jvm, address, extra + (1 << 8)));

        uint64_t method = vm_field(jvm->vm, blob.address, "nmethod::_method", 8);
        uint64_t body = vm_field(jvm->vm, method, "Method::_constMethod", 8);
        assert_non_null(outermost_name(frames, jvm, method, RAW_FRAME_INTERPRETED));
        assert_null(outermost_name(frames, jvm, method + 1, RAW_FRAME_INTERPRETED));
        if (vm_field(jvm->vm, body, "ConstMethod::_code_size", 2))
            assert_null(outermost_name(frames, jvm, method, body << 8 | RAW_FRAME_INTERPRETED));
    }
    assert_true(methods > 10);
    frames_free(frames);
}

static void stray_memory_is_no_method(void **state)
{
    const struct jvm *jvm = *state;
    struct frames *frames = frames_new();
    const struct label *heap = find_label(jvm, "Java heap");
    for (uint64_t address = heap->start; address < heap->start + (1 << 18); address += 56)
        assert_null(outermost_name(frames, jvm, address, RAW_FRAME_INTERPRETED));
    frames_free(frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_version_tags_and_heap),
        cmocka_unit_test(refuses_a_library_that_is_not_at_its_place),
        cmocka_unit_test(every_probe_is_emulated_and_none_is_a_return_probe),
        cmocka_unit_test(a_frame_that_fails_its_check_has_no_name),
        cmocka_unit_test(stray_memory_is_no_method),
    };
    return cmocka_run_group_tests(tests, start_jvm, stop_jvm);
}
