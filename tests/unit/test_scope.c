#include "base/error.h"
#include "cli/config.h"
#include "target/cgroup.h"
#include "target/container.h"
#include "target/proc_text.h"

#include <setjmp.h>

#include <cmocka.h>

#define ID "3f2a9c41d0be5577aa0123456789abcdef0123456789abcdef0123456789abcd"
#define OTHER_ID "0000000000000000000000000000000000000000000000000000000000000001"

static void test_each_runtime_names_its_containers(G_GNUC_UNUSED void **state)
{
    static const char *const paths[] = {
        "/docker/" ID,
        "/system.slice/docker-" ID ".scope",
        "/kubepods/burstable/pod0d3b2a1c-1111-2222-3333-444455556666/" ID,
        "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope",
        "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
        "/kubepods.slice/kubepods-pod1.slice/crio-" ID ".scope/container",
        "/libpod_parent/libpod-" ID,
        "/user.slice/app.service/libpod-payload-" ID,
        "/../cri-containerd-" ID ".scope",
        "/docker/" OTHER_ID "/docker/" ID "/init.scope",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *id = container_id_in_path(paths[i]);
        assert_non_null(id);
        assert_string_equal(id, ID);
    }
}

static void test_groups_that_only_mention_a_container(G_GNUC_UNUSED void **state)
{
    static const char *const paths[] = {
        "",
        "/",
        "/machine.slice/libpod-conmon-" ID ".scope",
        "/kubepods.slice/crio-conmon-" ID ".scope",
        "/system.slice/var-lib-docker-containers-" ID "-mounts-shm.mount",
        "/docker/" ID "0",
        "/docker/3f2a9c41d0be",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_null(container_id_in_path(paths[i]));
}

static void test_a_hybrid_host_takes_the_path_from_version_1(G_GNUC_UNUSED void **state)
{
    const char *membership = "4:memory:/jobs\n1:name=systemd:/x\n0::/docker/" ID "\n";
    g_autofree char *path = cgroup_path_of(membership);
    g_autofree char *id = cgroup_container_of(membership);
    assert_string_equal(path, "/jobs");
    assert_string_equal(id, ID);
    assert_true(cgroup_path_holds("/jobs", "/jobs/1") && cgroup_path_holds("/", "/jobs"));
    assert_false(cgroup_path_holds("/jobs", "/jobs1") || cgroup_path_holds("/", "/../jobs"));
}

static void test_a_name_cannot_forge_the_fields_after_it(G_GNUC_UNUSED void **state)
{
    assert_int_equal(proc_stat_number("7 () S 1 1 1 1 1 5) S 1 2 3 4 5 66 7", STAT_FLAGS), 66);
    const char *status = "Name:\tUid: 5\nUid:\t10\t11\t12\t13\nNSpid:\t900\t7\n";
    assert_int_equal(proc_status_number(status, "Uid", 1), 11);
    assert_int_equal(proc_status_number(status, "NSpid", STATUS_LAST), 7);
}

static struct config *parse(const char *arguments, GError **error)
{
    g_autofree char *line = g_strconcat("nmt-bpf ", arguments, NULL);
    g_auto(GStrv) words = NULL;
    int count;
    assert_true(g_shell_parse_argv(line, &count, &words, NULL));
    return config_parse(count, words, error);
}

static void test_all_hunts_unless_it_is_given_a_level(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *arguments;
        unsigned suspects;
    } cases[] = {
        {"--all", 3},     {"--all --level detail", 0},    {"--level summary --all --suspects 5", 5},
        {"--sidecar", 0}, {"--cgroup x --suspects 1", 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct config *config = parse(cases[i].arguments, NULL);
        assert_non_null(config);
        assert_int_equal(config->suspects, cases[i].suspects);
        config_free(config);
    }
}

static void test_values_as_people_paste_them(G_GNUC_UNUSED void **state)
{
    struct config *config =
        parse("--container 'containerd://3F2a\r\n' --uid 'root, 7' --comm 'a b,c,' --comm d", NULL);
    assert_string_equal(config->scope.name, "3f2a");
    assert_memory_equal(config->scope.uids->data, ((uid_t[]){0, 7}), 2 * sizeof(uid_t));
    assert_int_equal(config->scope.comms->len, 3);
    assert_string_equal(config->scope.comms->pdata[0], "a b");
    config_free(config);
}

static void test_bad_usage_names_its_cause(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"--all --sidecar", "only one of"},
        {"--cgroup x -p 1", "leave out -p"},
        {"--sidecar -- true", "leave out -p or the command"},
        {"--sidecar --children", "--children is for -p"},
        {"--comm java", "use them with --all"},
        {"-p 1 --uid 0", "use them with --all"},
        {"--all --uid no-such-user", "no user 'no-such-user'"},
        {"--all --comm ,", "empty"},
        {"--cgroup ''", "empty"},
        {"--all --suspects 0", "from 1 to 64"},
        {"--container web", "show the id for a name"},
        {"--container " ID "0", "not a container's id"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(parse(cases[i][0], &error));
        assert_int_equal(error->code, ERROR_USAGE);
        if (!strstr(error->message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_runtime_names_its_containers),
        cmocka_unit_test(test_groups_that_only_mention_a_container),
        cmocka_unit_test(test_a_hybrid_host_takes_the_path_from_version_1),
        cmocka_unit_test(test_a_name_cannot_forge_the_fields_after_it),
        cmocka_unit_test(test_all_hunts_unless_it_is_given_a_level),
        cmocka_unit_test(test_values_as_people_paste_them),
        cmocka_unit_test(test_bad_usage_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
