#include "serve/web.h"
#include "serve/web_routes.h"
#include "support/specimen.h"

#include <event2/thread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include <cmocka.h>

static const struct report_options options = {0};

static void test_addresses(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {":9464", "127.0.0.1:9464"},
        {"9464", "127.0.0.1:9464"},
        {"LocalHost:0", "127.0.0.1:0"},
        {"0.0.0.0:65535", "0.0.0.0:65535"},
        {"[::]:80", "[::]:80"},
        {""},
        {":"},
        {":65536"},
        {":-1"},
        {"127.0.0.1"},
        {"::1:80"},
        {"[]:80"},
        {"a.invalid:80"},
        {"http://localhost:80"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        union web_address address;
        assert_int_equal(web_address_parse(cases[i][0], &address, NULL), cases[i][1] != NULL);
        g_autofree char *text = cases[i][1] ? web_address_text(&address) : NULL;
        assert_int_equal(g_strcmp0(text, cases[i][1]), 0);
    }
}

static void test_only_loopback_minds_the_name_it_is_called_by(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *listener, *host;
        bool served;
    } cases[] = {
        {":1", "localhost", true},
        {":1", "127.0.0.1", true},
        {":1", NULL, true},
        {"[::1]:1", "[::1]", true},
        {"0.0.0.0:1", "a.invalid", true},
        {":1", "localhost.invalid", false},
        {"[::1]:1", "a.invalid", false},
        {"127.0.1.1:1", "127.0.0.1.invalid", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        union web_address address;
        web_address_parse(cases[i].listener, &address, NULL);
        assert_int_equal(web_address_serves_host(&address, cases[i].host), cases[i].served);
    }
}

static bool answers(struct web_routes *routes, const char *path, int seconds,
                    enum web_status status, const char *text)
{
    struct web_answer answer = web_routes_answer(routes, path, NULL, seconds * G_TIME_SPAN_SECOND);
    g_autoptr(GBytes) body = answer.body;
    return answer.status == status &&
           memmem(g_bytes_get_data(body, NULL), g_bytes_get_size(body), text, strlen(text));
}

static void test_old_figures_are_not_given_as_new(G_GNUC_UNUSED void **state)
{
    struct web_routes *routes = web_routes_new(&options);
    g_autoptr(Snapshot) snapshot = specimen_at(0);
    assert_true(answers(routes, "/healthz", 0, WEB_UNAVAILABLE, "first reading"));
    web_routes_update(routes, snapshot, 0);
    static const char *const paths[] = {"/healthz", "/metrics", "/debug/pprof/heap"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        assert_true(answers(routes, paths[i], WEB_STALE_SECONDS, WEB_OK, ""));
        assert_true(answers(routes, paths[i], WEB_STALE_SECONDS + 1, WEB_UNAVAILABLE, "120 sec"));
    }
    assert_true(answers(routes, "/", WEB_STALE_SECONDS + 1, WEB_OK, "<html"));
    web_routes_update(routes, snapshot, 500 * G_TIME_SPAN_SECOND);
    assert_true(answers(routes, "/healthz", 501, WEB_OK, "ok"));
    web_routes_free(routes);
}

static void test_each_oom_kill_counts_once(G_GNUC_UNUSED void **state)
{
    struct web_routes *routes = web_routes_new(&options);
    g_autoptr(Snapshot) first = specimen_at(0), second = specimen_at(0), empty = snapshot_new();
    struct snapshot *sequence[] = {first, first, empty, second, second};
    const char *const counts[] = {"1", "1", "1", "2", "2"};
    for (size_t i = 0; i < G_N_ELEMENTS(sequence); i++) {
        for (guint j = 0; j < sequence[i]->processes->len; j++) {
            struct process_snapshot *process = sequence[i]->processes->pdata[j];
            process->exited = process->oom_killed = true;
        }
        web_routes_update(routes, sequence[i], 0);
        g_autofree char *line = g_strdup_printf("\nnmt_bpf_oom_kills_total %s\n", counts[i]);
        assert_true(answers(routes, "/metrics", 0, WEB_OK, line));
    }
    web_routes_free(routes);
}

static int send_to(const struct web *web, const char *text, size_t size)
{
    g_autofree char *authority = g_strdup(web_url(web) + strlen("http://"));
    union web_address address;
    assert_true(web_address_parse(g_strchomp(g_strdelimit(authority, "/", ' ')), &address, NULL));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    g_assert_cmpint(fd, >=, 0);
    assert_int_equal(connect(fd, &address.any, sizeof address), 0);
    send(fd, text, size, MSG_DONTWAIT);
    return fd;
}

/* The sanitizers are the judge of every way to end a connection. */
static void test_clients_that_break_off_anywhere_leave_it_sound(G_GNUC_UNUSED void **state)
{
    static const char *const openings[] = {
        "GET / HTTP/1.1\r\n\r\n",
        "HEAD /metrics HTTP/1.0\r\n\r\nGET / HTTP/1.1\r\n\r\n",
        "GET /debug/pprof/heap HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "GET http://[ HTTP/1.1\r\n\r\n",
        "GET * HTTP/1.1\r\nHost:\r\n\r\n",
        "GET / HTTP/1.1\r\nCookie: ",
    };
    union web_address address;
    web_address_parse(":0", &address, NULL);
    struct web *web = web_open(&address, &options, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    g_autoptr(GArray) lingering = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *flood = g_strnfill(200000, 'a');
    for (unsigned i = 0; i < 400; i++) {
        g_autoptr(Snapshot) snapshot = specimen_at(i % SPECIMEN_STEPS);
        web_publish(web, snapshot);
        const char *opening = openings[g_rand_int_range(random, 0, G_N_ELEMENTS(openings))];
        g_autofree char *text = g_strconcat(opening, flood, NULL);
        const size_t sizes[] = {g_rand_int(random) % strlen(opening), strlen(opening),
                                strlen(text)};
        int fd = send_to(web, text, sizes[g_rand_int_range(random, 0, G_N_ELEMENTS(sizes))]);
        if (g_rand_int_range(random, 0, 4))
            g_array_append_val(lingering, fd);
        else
            close(fd);
    }
    const char request[] = "GET /healthz HTTP/1.1\r\n\r\n";
    int fd = send_to(web, request, strlen(request));
    char reply[1024] = "";
    assert_true(recv(fd, reply, sizeof reply - 1, MSG_WAITALL) > 0);
    assert_true(g_str_has_prefix(reply, "HTTP/1.1 200 ") && g_str_has_suffix(reply, "\r\nok\n"));
    close(fd);
    web_close(web);
    for (guint i = 0; i < lingering->len; i++)
        close(g_array_index(lingering, int, i));
}

int main(void)
{
    evthread_use_pthreads();
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_addresses),
        cmocka_unit_test(test_only_loopback_minds_the_name_it_is_called_by),
        cmocka_unit_test(test_old_figures_are_not_given_as_new),
        cmocka_unit_test(test_each_oom_kill_counts_once),
        cmocka_unit_test(test_clients_that_break_off_anywhere_leave_it_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
