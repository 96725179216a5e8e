/* bench_server_test.c - the benchmark's figures mean nothing if its server sends less than said. */
#include <curl/curl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/limits.h"
#include "tests/unit/unit.h"

static size_t collect(char *bytes, UNUSED size_t one, size_t size, void *stream)
{
    g_string_append_len(stream, bytes, (gssize)size);
    return size;
}

static void assert_whole_reply(CURL *curl, size_t body_bytes)
{
    g_autofree char *body = g_strnfill(body_bytes, ' ');
    g_autoptr(GString) stream = g_string_new(NULL);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, stream);
    int64_t start_ms = clock_monotonic_ms();
    assert_int_equal(curl_easy_perform(curl), CURLE_OK);
    assert_true(clock_monotonic_ms() - start_ms >= 30);
    assert_true(g_regex_match_simple("\\A(data: .*\"content\":\"[^\"]{20}\".*\n\n){20}"
                                     "data: .*\"stop\".*\n\ndata: .*\"usage\".*\n\n"
                                     "data: \\[DONE]\n\n\\z",
                                     stream->str, 0, 0));
}

static void it_answers_on_one_connection_until_its_input_closes(UNUSED void **state)
{
    GPid server = 0;
    int input = -1;
    int output = -1;
    assert_true(g_spawn_async_with_pipes(NULL, (char *[]){SERVER, "--delay-ms", "30", NULL}, NULL,
                                         G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &server, &input,
                                         &output, NULL, NULL));
    char port[16] = "";
    assert_true(read(output, port, sizeof port - 1) > 0);
    g_autofree char *url = g_strdup_printf("127.0.0.1:%s/v1/chat/completions", g_strchomp(port));

    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    assert_whole_reply(curl, 100);
    assert_whole_reply(curl, 2 * MIB);
    assert_whole_reply(curl, 0);
    long new_connections = -1;
    curl_easy_getinfo(curl, CURLINFO_NUM_CONNECTS, &new_connections);
    assert_int_equal(new_connections, 0);

    close(input);
    int status = -1;
    waitpid(server, &status, 0);
    assert_int_equal(status, 0);
    close(output);
    curl_easy_cleanup(curl);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_answers_on_one_connection_until_its_input_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
