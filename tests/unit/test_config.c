#include "base/error.h"
#include "base/units.h"
#include "cli/config.h"
#include "support/words.h"

#include <setjmp.h>

#include <cmocka.h>

static struct config *parse(const char *arguments, GError **error)
{
    g_autofree char *line = g_strconcat("nmt-bpf ", arguments, NULL);
    g_auto(GStrv) argv = NULL;
    int argc;
    assert_true(g_shell_parse_argv(line, &argc, &argv, NULL));
    return config_parse(argc, argv, error);
}

static void test_defaults(G_GNUC_UNUSED void **state)
{
    struct config *config = parse("-p 7", NULL);
    assert_int_equal(config->command, COMMAND_TRACE);
    assert_int_equal(config->level, LEVEL_DETAIL);
    assert_int_equal(config->interval_ms, 5000);
    assert_int_equal(config->max_size, UINT64_MAX);
    assert_int_equal(config->max_memory, GB);
    assert_int_equal(config->ring_size, 8 * MB);
    assert_string_equal(config->report.format, "text");
    config_free(config);
}

static void test_values(G_GNUC_UNUSED void **state)
{
    struct config *config =
        parse("2 -p 7,8 -p '9 7' 3 -o 250 -z 1k -Z 2M --ring-size 3M --level Summary "
              "--format JSON --scale kb -T 0 -f a.txt -f b.json --pool get:2,put -d 5m",
              NULL);
    assert_int_equal(config->pids->len, 3);
    assert_memory_equal(config->pids->data, ((pid_t[]){7, 8, 9}), 3 * sizeof(pid_t));
    assert_int_equal(config->interval_ms, 2000);
    assert_int_equal(config->report_count, 3);
    assert_int_equal(config->duration_ms, 300000);
    assert_int_equal(config->older_ms, 250);
    assert_int_equal(config->min_size, KB);
    assert_int_equal(config->max_size, 2 * MB);
    assert_int_equal(config->ring_size, 4 * MB);
    assert_int_equal(config->level, LEVEL_SUMMARY);
    assert_string_equal(config->report.format, "json");
    assert_int_equal(config->report.scale, KB);
    assert_true(config->report.top_given && config->report.top == 0);
    assert_int_equal(config->report.files->len, 2);
    assert_int_equal(g_array_index(config->pools, struct pool_spec, 0).size_argument, 2);
    config_free(config);
}

static void test_a_shell_runs_a_command_only_if_it_needs_one(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"-- ls -p 1 -- x", "ls,-p,1,--,x"},
        {"-c 'ls -l a=b'", "ls,-l,a=b"},
        {"-c \"python3 -c 'f(1); g(\\$x)'\"", "python3,-c,f(1); g($x)"},
        {"-c 'echo \"a | b\" c\\;d'", "echo,a | b,c;d"},
        {"-c 'ls | wc'", "/bin/sh,-c,ls | wc"},
        {"-c 'ls *.c'", "/bin/sh,-c,ls *.c"},
        {"-c 'A=1 ls'", "/bin/sh,-c,A=1 ls"},
        {"-c 'ls \"$HOME\"'", "/bin/sh,-c,ls \"$HOME\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct config *config = parse(cases[i][0], NULL);
        g_autofree char *words = g_strjoinv(",", config->launch);
        assert_string_equal(words, cases[i][1]);
        config_free(config);
    }
}

static void test_bad_usage_names_its_cause(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "give -p PID"},
        {"--", "give -p PID"},
        {"4242", "use -p 4242"},
        {"python3", "use -- python3"},
        {"-p nginx", "'nginx' is not a process id"},
        {"-p 0", "'0' is not a process id"},
        {"-p ,", "empty"},
        {"-p 1 -- ls", "not both"},
        {"-c ls -- ls", "only one command"},
        {"-c ' '", "empty"},
        {"-c 'ls \"a'", "inside quotes"},
        {"-p 1 -i 0", "--interval: '0' is too short"},
        {"-p 1 -d soon", "--duration: 'soon' is not a time"},
        {"-p 1 -i 1 2", "given twice"},
        {"-p 1 1 0", "COUNT"},
        {"-p 1 1 2 3", "unexpected '3'"},
        {"-p 1 -z 2k -Z 1k", "--min-size is above"},
        {"-p 1 -T -1", "--top"},
        {"-p 1 --level full", "minimal, summary or detail"},
        {"-p 1 --format xml", "text, nmt, json"},
        {"-p 1 --scale TB", "B, KB, MB or GB"},
        {"-p 1 --max-memory 40M", "at least 48 MB"},
        {"-p 1 --ring-size 1", "between 64 KB and 1.0 GB"},
        {"-p 1 --suppressions /dev/null", "--fail-on-leak"},
        {"-p 1 --fail-on-leak 0 --suppressions /missing", "/missing"},
        {"-p 1 --level minimal --dump-every 1M", "--dump-at-rss"},
        {"map", "-p PID"},
        {"map -p 1,2", "one pid"},
        {"map -p 1 --format nmt", "text or json"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(parse(cases[i][0], &error));
        assert_int_equal(error->code, ERROR_USAGE);
        assert_says(error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_values),
        cmocka_unit_test(test_a_shell_runs_a_command_only_if_it_needs_one),
        cmocka_unit_test(test_bad_usage_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
