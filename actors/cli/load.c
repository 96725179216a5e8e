/* load.c - `troupe load`, which reads pipelines for a client in another language, so that the
 * client need not start a process for each run. It keeps nothing from one request to the next.
 * docs/protocol.md has the contract. */
#include "actors/cli/commands.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/client/submission.h"
#include "actors/connection/uplink.h"
#include "common/base/json.h"
#include "common/base/limits.h"
#include "common/base/text.h"

static int load(json_t *request, struct msg_definition *loaded, struct arena *arena,
                struct error *err)
{
    struct submission_options options = {0};
    const char *directory = NULL;
    const char *purpose = NULL;
    int for_fleet = false;
    json_error_t why;
    if (!request)
        return error_set(err, "a request is one line of JSON, and its paths and text are UTF-8");
    if (json_unpack_ex(request, &why, 0, "{s:s s:s s?s s?s s?s s?s s?s s?b}", "file", &options.file,
                       "directory", &directory, "text", &options.text, "for", &purpose, "model",
                       &options.model, "agent", &options.agent, "workspace", &options.workspace,
                       "fleet", &for_fleet) < 0)
        return error_set(err, "bad request: %s", why.text);
    if (purpose && !g_strv_contains((const char *[]){"run", "chat", NULL}, purpose))
        return error_set(err, "\"for\" is run or chat");
    if (options.text && strlen(options.text) > PIPELINE_FILE_BYTES_MAX)
        return error_set(err, "the pipeline is larger than the limit of %zu MiB; shorten it",
                         PIPELINE_FILE_BYTES_MAX / MIB);
    if (chdir(directory) < 0)
        return error_set_errno(err, "the directory %s", directory);
    g_setenv(BROKER_VARIABLE, for_fleet ? BROKER_LOCAL : "", TRUE);
    options.purpose = g_strcmp0(purpose, "chat") == 0 ? FOR_CONVERSATION : FOR_PIPELINE;
    struct msg_submit submit = {.workspace = ""};
    if (!purpose)
        submit.pipeline = submission_load_pipeline(&options, arena, err);
    else if (submission_prepare(&options, &submit, arena, err) < 0)
        return -1;
    *loaded = (struct msg_definition){.pipeline = submit.pipeline, .workspace = submit.workspace};
    return submit.pipeline ? 0 : -1;
}

static void answer_line(const char *line, GString *packed)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(json_t) request = json_read(line, 0, NULL);
    struct error err;
    struct msg answer = {.type = MSG_DEFINITION};
    if (load(request, &answer.definition, arena, &err) < 0)
        answer = (struct msg){
            .type = MSG_REFUSED,
            .refused = {arena_adopt(arena, text_from_bytes(err.text, strlen(err.text)))}};
    msg_pack(packed, &answer);
}

int cli_load(UNUSED const struct options *options, UNUSED struct arena *arena)
{
    g_autofree char *line = NULL;
    g_autoptr(GString) packed = g_string_new(NULL);
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; g_string_truncate(packed, 0)) {
        answer_line(line, packed);
        if (fwrite(packed->str, packed->len, 1, stdout) != 1 || fflush(stdout) != 0)
            return EXIT_FAILED;
    }
    return EXIT_DONE;
}
