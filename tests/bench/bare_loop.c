/* bare_loop.c - the workload's calls with no orchestration at all: the limit for any contender.
 *
 *     bare-loop URL RUNS JOBS WARM_UP_RUNS
 *
 * It prints what the peers print: see peers/workload.py. */
#include <curl/curl.h>
#include <err.h>
#include <glib.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DATA "data: "

static const char *const agents[] = {"writer", "reviewer", "editor"};

struct run {
    CURL *easy;
    GString *stream;
    json_t *messages, *replies;
};

static size_t collect(char *bytes, size_t one, size_t size, void *stream)
{
    g_string_append_len(stream, bytes, (gssize)(one * size));
    return size;
}

static json_t *message(const char *role, json_t *text)
{
    return json_pack("{ssso}", "role", role, "content", text);
}

static void begin_turn(CURLM *multi, struct run *run)
{
    const char *agent = agents[json_array_size(run->replies)];
    json_array_set_new(run->messages, 0, message("system", json_sprintf("You are the %s.", agent)));
    json_t *request =
        json_pack("{sssbsO}", "model", "bench", "stream", 1, "messages", run->messages);
    char *body = json_dumps(request, JSON_COMPACT);
    curl_easy_setopt(run->easy, CURLOPT_COPYPOSTFIELDS, body);
    free(body);
    json_decref(request);
    g_string_truncate(run->stream, 0);
    curl_multi_add_handle(multi, run->easy);
}

static void begin_run(CURLM *multi, const char *url, json_t *results)
{
    json_t *task = json_sprintf("Write about topic %zu.", json_array_size(results));
    struct run *run = g_new(struct run, 1);
    *run = (struct run){curl_easy_init(), g_string_new(NULL),
                        json_pack("[no]", message("user", task)), json_array()};
    json_array_append_new(results, run->replies);
    curl_easy_setopt(run->easy, CURLOPT_URL, url);
    curl_easy_setopt(run->easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(run->easy, CURLOPT_WRITEDATA, run->stream);
    curl_easy_setopt(run->easy, CURLOPT_PRIVATE, run);
    begin_turn(multi, run);
}

static void end_turn(struct run *run)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = run->stream->str; (at = strstr(at, DATA));) {
        at += strlen(DATA);
        json_t *chunk = json_loads(at, JSON_DISABLE_EOF_CHECK, NULL);
        const char *piece = "";
        json_unpack(chunk, "{s[{s{ss}}]}", "choices", "delta", "content", &piece);
        g_string_append(text, piece);
        json_decref(chunk);
    }
    json_array_append_new(run->replies, json_string(text->str));
    json_array_append_new(run->messages, message("user", json_string(text->str)));
}

static void end_run(struct run *run)
{
    curl_easy_cleanup(run->easy);
    g_string_free(run->stream, TRUE);
    json_decref(run->messages);
    g_free(run);
}

/* Returns how many runs ended. */
static size_t take_replies(CURLM *multi)
{
    size_t ended = 0;
    int left;
    for (const CURLMsg *done; (done = curl_multi_info_read(multi, &left));) {
        if (done->data.result != CURLE_OK)
            errx(1, "%s", curl_easy_strerror(done->data.result));
        char *owner;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &owner);
        struct run *run = (void *)owner;
        curl_multi_remove_handle(multi, run->easy);
        end_turn(run);
        if (json_array_size(run->replies) < G_N_ELEMENTS(agents)) {
            begin_turn(multi, run);
        } else {
            end_run(run);
            ended++;
        }
    }
    return ended;
}

static json_t *run_all(CURLM *multi, const char *url, size_t runs, size_t jobs)
{
    json_t *results = json_array();
    for (size_t ended = 0; ended < runs; ended += take_replies(multi)) {
        while (json_array_size(results) < MIN(runs, ended + jobs))
            begin_run(multi, url, results);
        int running;
        curl_multi_poll(multi, NULL, 0, 1000, NULL);
        curl_multi_perform(multi, &running);
    }
    return results;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: bare-loop URL RUNS JOBS WARM_UP_RUNS");
    g_autofree char *url = g_strconcat(argv[1], "/chat/completions", NULL);
    size_t jobs = strtoul(argv[3], NULL, 10);
    CURLM *multi = curl_multi_init();
    json_decref(run_all(multi, url, strtoul(argv[4], NULL, 10), jobs));

    gint64 start_us = g_get_monotonic_time();
    json_t *runs = run_all(multi, url, strtoul(argv[2], NULL, 10), jobs);
    json_t *report = json_pack("{sfso}", "seconds",
                               (double)(g_get_monotonic_time() - start_us) / 1e6, "runs", runs);
    int status = json_dumpf(report, stdout, 0);
    json_decref(report);
    curl_multi_cleanup(multi);
    return status < 0;
}
