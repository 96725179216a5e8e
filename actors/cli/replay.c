/* replay.c - `troupe export` and `troupe replay`. */
#include "actors/cli/commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "actors/cli/follow.h"
#include "actors/cli/print.h"
#include "actors/cli/setup.h"
#include "actors/connection/uplink.h"
#include "actors/recording/comparison.h"
#include "actors/recording/fetch.h"
#include "actors/recording/replay_run.h"
#include "common/base/text.h"
#include "common/host/folder.h"

static struct recording *record_run(const char *prefix, struct arena *arena, struct error *err)
{
    g_autoptr(Client) client = client_open(0, err);
    const char *run = client ? client_find_run(client, prefix, arena, err) : NULL;
    g_autoptr(Recording) recording = run ? fetch_recording(client, run, err) : NULL;
    if (!recording || fetch_recording_blobs(client, recording, err) < 0)
        return NULL;
    return g_steal_pointer(&recording);
}

int cli_export(const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Recording) recording = record_run(options->operands.items[0], arena, &err);
    if (!recording)
        return complain(EXIT_FAILED, "%s", err.text);
    g_autofree char *text = recording_to_text(recording);
    g_autoptr(GError) problem = NULL;
    if (!options->out)
        print(stdout, PLAIN, "%s", text);
    else if (!g_file_set_contents(options->out, text, -1, &problem))
        return complain(EXIT_FAILED, "%s", problem->message);
    return EXIT_DONE;
}

static struct recording *open_recording(const char *source, struct arena *arena, struct error *err)
{
    bool could_be_id = !source[strspn(source, "0123456789abcdefABCDEF")];
    if (could_be_id && !g_file_test(source, G_FILE_TEST_IS_REGULAR))
        return record_run(source, arena, err);
    g_autofree char *text = NULL;
    size_t size;
    g_autoptr(GError) problem = NULL;
    if (!g_file_get_contents(source, &text, &size, &problem)) {
        error_set(err, "%s", problem->message);
        return NULL;
    }
    struct recording *recording = recording_from_text((struct bytes){text, size}, err);
    if (!recording)
        error_set(err, "%s: %s", source, err->text);
    return recording;
}

struct replaying {
    struct client *client;
    const struct recording *recorded;
    int interrupt_fd;
    struct arena *arena;
    struct error *err;
};

/* Runs the pipeline on the recording. Caller owns the result, which is the new run's recording. */
static struct recording *replay(const struct replaying *replaying, const struct pipeline *pipeline,
                                const struct result **result)
{
    struct follow follow = {replaying->client,
                            replay_run_start(replaying->client, replaying->recorded, pipeline,
                                             replaying->arena, replaying->err),
                            .interrupt_fd = replaying->interrupt_fd,
                            .show = {.brief = true, .until = UNTIL_NO_WORK}};
    const struct msg_result *page =
        follow.run ? follow_run(&follow, replaying->arena, replaying->err) : NULL;
    if (!page)
        return NULL;
    *result = page->result;
    if (page->result->status != RUN_PAUSED)
        return fetch_recording(replaying->client, follow.run, replaying->err);
    error_set(replaying->err, "the replay was stopped before its end");
    return NULL;
}

static const char *body_of(const struct replaying *replaying, const char *run, int64_t number)
{
    const struct msg_call_inputs *inputs =
        fetch_call_inputs(replaying->client, run, number, replaying->arena, replaying->err);
    return inputs ? fetch_request(replaying->client, run, inputs, replaying->arena, replaying->err)
                  : NULL;
}

/* A recording has only the digest of each request. The body is had by replaying the recorded
 * pipeline too, which builds it again. If that gives another digest, only the fact is known. */
static int locate(const struct replaying *replaying, const char *run, struct difference *difference)
{
    const struct result *unused;
    g_autoptr(Recording) original = replay(replaying, replaying->recorded->run.pipeline, &unused);
    if (!original)
        return -1;
    const struct recorded_call *again = difference_call_in(difference, original);
    if (!again ||
        g_strcmp0(again->sha256, difference_call_in(difference, replaying->recorded)->sha256) != 0)
        return 0;
    const char *recorded = body_of(replaying, original->run.run, again->request);
    const char *replayed = recorded ? body_of(replaying, run, difference->replayed_request) : NULL;
    if (replayed)
        difference_locate(difference, recorded, replayed, replaying->arena);
    return replayed ? 0 : -1;
}

static void print_as_json(const struct comparison *comparison, const struct result *result)
{
    const struct difference *first = &comparison->first;
    json_t *difference = NULL;
    if (first->what)
        difference =
            json_pack("{ss ss so? ss? ss? ss?}", "what", first->what, "agent", first->agent,
                      "request", first->request ? json_integer(first->request) : NULL, "path",
                      first->path, "recorded", first->recorded, "replayed", first->replayed);
    print_json(json_pack("{sb sI sI so? ss?}", "same", !first->what, "requests",
                         (json_int_t)comparison->requests, "same_requests",
                         (json_int_t)comparison->same, "difference", difference, "output",
                         result->output));
}

static void print_comparison(const struct comparison *comparison, const struct recorded_run *run,
                             struct arena *arena)
{
    const struct difference *first = &comparison->first;
    if (first->what)
        print(stdout, RED, "%s%s%s\n", first->what, first->path ? " at " : "",
              first->path ? first->path : "");
    if (first->recorded)
        print(stdout, PLAIN, "  recorded: %s\n  replayed: %s\n",
              (char *)arena_adopt(arena, text_line_for_terminal(first->recorded)),
              (char *)arena_adopt(arena, text_line_for_terminal(first->replayed)));
    else if (first->turn && run->reloaded)
        print(stdout, PLAIN, "  It was sent before the run's pipeline was reloaded.\n");
    else if (first->turn)
        print(stdout, PLAIN,
              "  The recorded pipeline does not give it either. It was exported by troupe %s, and "
              "this is " TROUPE_VERSION ".\n",
              run->version);
    print(stdout, first->what ? PLAIN : GREEN,
          "%s: %" PRId64 " of %" PRId64 " request%s as recorded\n",
          first->what ? "differs" : "same", comparison->same, comparison->requests,
          comparison->requests == 1 ? "" : "s");
}

static int replay_and_report(const struct options *options, const struct recording *recorded,
                             const struct pipeline *pipeline, struct arena *arena)
{
    struct error err;
    g_autoptr(Client) client = client_open(WORKER_SLOTS_USUAL, &err);
    struct replaying replaying = {client, recorded, interrupt_catch(), arena, &err};
    const struct result *result = NULL;
    g_autoptr(Recording) replayed = client ? replay(&replaying, pipeline, &result) : NULL;
    if (!replayed)
        return complain(EXIT_FAILED, "%s", err.text);
    struct comparison comparison = compare_recordings(recorded, replayed, arena);
    if (comparison.first.turn && locate(&replaying, replayed->run.run, &comparison.first) < 0)
        return complain(EXIT_FAILED, "%s: %s", comparison.first.what, err.text);
    if (options->json)
        print_as_json(&comparison, result);
    else
        print_comparison(&comparison, &recorded->run, arena);
    return comparison.first.what ? EXIT_FAILED : EXIT_DONE;
}

int cli_replay(const struct options *options, struct arena *arena)
{
    struct error err;
    if (options->model && !options->file)
        return complain(EXIT_USAGE,
                        "--model needs --file, since the model's details come from the file");
    g_autoptr(Recording) recorded = open_recording(options->operands.items[0], arena, &err);
    if (!recorded)
        return complain(EXIT_USAGE, "%s", err.text);
    struct options loading = *options;
    loading.agent = recorded->run.conversation ? recorded->run.pipeline->agents.items->name : NULL;
    const struct pipeline *pipeline =
        options->file
            ? setup_pipeline(options->file, loading.agent ? FOR_CONVERSATION : FOR_PIPELINE,
                             &loading, arena, &err)
            : recorded->run.pipeline;
    if (!pipeline)
        return complain(EXIT_USAGE, "%s", err.text);

    /* With a broker of its own, a replay touches no journal, budget or rate limit of the user's. */
    g_autoptr(GError) problem = NULL;
    g_autofree char *home = g_dir_make_tmp("troupe-replay-XXXXXX", &problem);
    if (!home)
        return complain(EXIT_FAILED, "%s", problem->message);
    g_setenv("TROUPE_HOME", home, TRUE);
    g_unsetenv(BROKER_VARIABLE);
    g_unsetenv(KEY_VARIABLE);
    int status = replay_and_report(options, recorded, pipeline, arena);
    cli_stop(options, arena);
    folder_remove(home);
    return status;
}
