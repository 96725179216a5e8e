/* submit.c - starting a run, from a file on the gateway's host or from a pipeline in the body. */
#include "actors/web/api/api.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "actors/client/submission.h"
#include "actors/web/api/start.h"
#include "actors/web/api/uploads.h"

#define INLINE_NAME "pipeline"

/* As `troupe run` would, in the gateway's directory and with its environment. */
static int prepare(const char *file, struct submission_options options, struct msg_submit *submit,
                   struct arena *arena, struct error *err)
{
    /* Reading a pipe would hold up every other request. */
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return error_set(err, "%s is not a file where the gateway runs", file);
    options.file = file;
    return submission_prepare(&options, submit, arena, err);
}

static int prepare_inline(json_t *pipeline, struct submission_options options,
                          struct msg_submit *submit, struct arena *arena, struct error *err)
{
    if (json_is_object(pipeline) && !json_object_get(pipeline, "name"))
        json_object_set_new(pipeline, "name", json_string(INLINE_NAME));
    options.is_from_network = true;
    int fd = memfd_create(INLINE_NAME, MFD_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, "cannot hold the pipeline");
    const char *path = arena_printf(arena, "/proc/self/fd/%d", fd);
    g_autofree char *text = json_write(pipeline, JSON_COMPACT);
    int status = dprintf(fd, "%s", text) < 0 ? error_set_errno(err, "cannot hold the pipeline")
                                             : prepare(path, options, submit, arena, err);
    close(fd);
    if (status < 0) {
        g_autoptr(GString) reason = g_string_new(err->text);
        g_string_replace(reason, path, INLINE_NAME, 0);
        return error_set(err, "%s", reason->str);
    }
    /* There is nothing for `resume --reload` to read. */
    struct pipeline *loaded = COPY(arena, pipeline, submit->pipeline);
    loaded->file = NULL;
    submit->pipeline = loaded;
    return 0;
}

void api_submit(struct exchange *exchange)
{
    struct submission_options options = {.purpose = FOR_PIPELINE};
    struct start start = {0};
    const char *file = NULL;
    json_t *pipeline = NULL;
    json_t *budget = NULL;
    json_t *attach = NULL;
    if (!exchange_unpack(exchange, "{s?s s?o s?s s?o s?s s?s s?s s?o s?o s?o !}", "task",
                         &start.task, "inputs", &start.inputs, "file", &file, "pipeline", &pipeline,
                         "id", &start.run, "model", &options.model, "workspace", &options.workspace,
                         "budget_usd", &budget, "attach", &attach, "metadata", &start.metadata) ||
        !uploads_read(exchange, attach, &start.attached) ||
        !exchange_usd(exchange, "budget_usd", budget, &options.budget_nanousd) ||
        !api_read_wait(exchange))
        return;
    /* Of the body, so that a retry is the same run even if the file has been edited since. */
    start.fingerprint = start_fingerprint(exchange);
    struct error err;
    struct msg_submit submit = {0};
    if (!file == !pipeline)
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "give either `file` or `pipeline`");
    else if ((file ? prepare(file, options, &submit, exchange->arena, &err)
                   : prepare_inline(pipeline, options, &submit, exchange->arena, &err)) < 0)
        exchange_fail(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", err.text);
    else
        start_submit(exchange, &start, submit, api_on_submitted);
}
