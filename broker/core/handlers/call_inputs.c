#include "broker/core/handlers/call_inputs.h"

#include <inttypes.h>

#include "broker/core/state/scope.h"
#include "broker/core/state/transcript.h"

/* A private copy of the run is replayed as far as the call, so it holds just what the actor had
 * been given. The records after that are only searched for the call's digest. */
struct search {
    const struct msg_show_call *asked;
    struct run *run;
    int64_t calls; /* that have been passed */
    int64_t found; /* the id of the call, or 0 */
    struct msg_call_inputs *inputs;
    struct arena *arena;
    struct error *err;
    bool failed;
};

static int describe(struct search *search, const struct record *record)
{
    const struct record_call_reserved *reserved = &record->call_reserved;
    const struct lease *lease = g_hash_table_lookup(search->run->leases.by_epoch, &record->lease);
    g_autoptr(Arena) scratch = arena_create();
    const struct agent *agent = scope_render_agent(lease->turn->activation, scratch, search->err);
    if (!agent)
        return -1;
    struct msg_page page = {0};
    if (!reserved->sources || !reserved->sources->prompt)
        page = transcript_page(lease->turn, (struct msg_fetch){search->asked->from}, scratch);
    struct request_terms terms = {reserved->fallback, reserved->max_tokens, reserved->held_tokens};
    struct msg_call_inputs inputs = {.agent = agent,
                                     .briefing = lease->turn->briefing,
                                     .terms = &terms,
                                     .sources = reserved->sources,
                                     .entries = page.entries,
                                     .more = page.more};
    search->inputs = COPY(search->arena, msg_call_inputs, &inputs);
    search->found = record->run_seq;
    return 0;
}

static int visit(struct search *search, const struct record *record)
{
    if (search->found) {
        if (record->type == RECORD_MODEL_CALL && record->model_call.call == search->found)
            search->inputs->sha256 = arena_text(search->arena, record->model_call.request_sha256);
        return 0;
    }
    if (run_apply(search->run, record, search->err) < 0)
        return -1;
    if (record->type == RECORD_CALL_RESERVED && ++search->calls == search->asked->number)
        return describe(search, record);
    return 0;
}

static bool on_record(void *context, struct bytes packed)
{
    struct search *search = context;
    g_autoptr(Arena) arena = arena_create();
    struct record record;
    search->failed =
        record_unpack(packed, &record, arena, search->err) < 0 || visit(search, &record) < 0;
    return !search->failed && !(search->inputs && search->inputs->sha256);
}

int on_show_call(struct core *core, struct request *request, struct error *err)
{
    const char *id = request->msg->run;
    if (!id)
        return error_set(err, "the request names no run");
    struct search search = {&request->msg->show_call, run_create(id, NULL), .arena = request->arena,
                            .err = err};
    core->effects.read_records(core->effects.context, &(struct record_query){.run = id}, on_record,
                               &search);
    bool exists = search.run->run_seq > 0;
    run_destroy(search.run);
    if (search.failed)
        return -1;
    if (!exists)
        return error_set(err, "there is no run %s", id);
    if (!search.found)
        return refuse(request, REFUSAL_INVALID,
                      error_set(err, "run %s has no request %" PRId64 ": it has made %" PRId64, id,
                                search.asked->number, search.calls));
    request->answer = (struct msg){.type = MSG_CALL_INPUTS, .call_inputs = *search.inputs};
    return 0;
}
