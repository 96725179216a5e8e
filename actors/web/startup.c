#include "actors/web/startup.h"

#include "actors/client/blocking.h"
#include "common/pipeline/pipeline.h"

int startup_check(struct gateway *gateway, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    if (gateway->publications.count && gateway->role > PEER_OPERATOR)
        return error_set(err, "serving pipelines takes an operator's key, and this is an %s's",
                         peer_role_names[gateway->role]);
    EACH (publication, gateway->publications) {
        const struct pipeline *pipeline = publication->pipeline;
        const char *shared = pipeline->budget ? pipeline->budget->shared : NULL;
        struct msg answer = {0};
        if (!shared || pipeline_is_on_default_budget(pipeline) ||
            client_ask(gateway->client,
                       (struct msg){.type = MSG_BUDGET_SHOW, .budget_show = {shared}}, &answer,
                       arena, err) == 0)
            continue;
        return answer.type == MSG_REFUSED
                   ? error_set(err, "%s: %s; make it with `troupe budget set %s USD`",
                               pipeline->file, err->text, shared)
                   : -1;
    }
    return 0;
}

/* The same file may also have been run from the command line, which leaves none of these marks. */
static bool was_served(const struct gateway *gateway, const struct run_row *row)
{
    g_autoptr(json_t) metadata = row->metadata ? json_read(row->metadata, 0, NULL) : NULL;
    return publications_find(gateway->publications, row->name) &&
           (row->caller || json_object_get(metadata, "webhook") ||
            json_object_get(metadata, "schedule"));
}

static int resume(struct gateway *gateway, const char *run, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg request = {
        .type = MSG_RESUME, .run = run, .resume = {gateway_worker(gateway, false, err)}};
    return request.resume.worker
               ? client_ask(gateway->client, request, &(struct msg){0}, arena, err)
               : -1;
}

int startup_resume_runs(struct gateway *gateway, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    if (gateway->publications.count &&
        client_list_runs(gateway->client, false, rows, arena, err) < 0)
        return -1;
    for (guint i = rows->len; i-- > 0;) {
        const struct run_row *row = &g_array_index(rows, struct run_row, i);
        struct error why;
        if (row->reason == PAUSE_NO_WORKER && was_served(gateway, row) &&
            resume(gateway, row->id, &why) < 0)
            log_line("run %s stays paused: %s", row->id, why.text);
    }
    return 0;
}
