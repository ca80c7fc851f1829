#include "support/scratch.h"
#include "target/cgroup.h"

#include <setjmp.h>

#include <cmocka.h>

static void assert_memory(const char *membership, const char *mounts, uint64_t limit,
                          uint64_t charged)
{
    struct cgroup *cgroup = cgroup_new();
    cgroup_locate(cgroup, membership, mounts);
    struct cgroup_memory memory = cgroup_read(cgroup);
    cgroup_free(cgroup);
    assert_int_equal(memory.limit, limit);
    assert_int_equal(memory.charged, charged);
}

static void
test_the_group_with_the_least_room_counts_without_its_cached_files(G_GNUC_UNUSED void **state)
{
    const char *mounts = "30 1 0:26 / ./my\\040tree rw shared:4 - cgroup2 cgroup2 rw\n";
    scratch_write("my tree/pod/memory.max", "9000\n");
    scratch_write("my tree/pod/memory.current", "8900\n");
    scratch_write("my tree/pod/memory.stat", "file 999\ninactive_file 30\nactive_file 200\n");
    scratch_write("my tree/pod/a:b/memory.max", "5000\n");
    scratch_write("my tree/pod/a:b/memory.current", "1000\n");
    scratch_write("my tree/free/memory.max", "max\n");
    assert_memory("0::/pod/a:b\n", mounts, 9000, 8670);
    scratch_write("my tree/pod/a:b/memory.current", "4900\n");
    assert_memory("0::/pod/a:b\n", mounts, 5000, 4900);
    assert_memory("0::/free\n", mounts, 0, 0);
    assert_memory("0::/../my tree/pod\n", mounts, 0, 0);
}

static void test_version_1_in_a_container_beside_version_2(G_GNUC_UNUSED void **state)
{
    const char *mounts = "30 1 0:26 / ./unified rw - cgroup2 cgroup2 rw\n"
                         "31 1 0:27 /docker/1 ./cpu rw - cgroup cgroup rw,cpu\n"
                         "32 1 0:28 /docker/1 ./memory rw - cgroup cgroup rw,memory\n";
    scratch_write("memory/memory.limit_in_bytes", "7000\n");
    scratch_write("memory/memory.usage_in_bytes", "3000\n");
    scratch_write("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
    scratch_write("memory/job/memory.limit_in_bytes", "9223372036854771712\n");
    assert_memory("5:cpu:/\n4:memory:/docker/1/job\n0::/\n", mounts, 7000, 2500);
    assert_memory("4:memory:/docker/12\n", mounts, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            test_the_group_with_the_least_room_counts_without_its_cached_files, scratch_enter,
            scratch_leave),
        cmocka_unit_test_setup_teardown(test_version_1_in_a_container_beside_version_2,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
