#include "actors/web/caller_view.h"

#define WITHHELD "only the pipeline's publisher can see the details"

/* A webhook's sender has no token, and so no role. */
static bool is_outsider(const struct exchange *exchange)
{
    return exchange->bearer.role == PEER_CALLER || exchange->takes_any_body;
}

/* The broker words these by itself, from amounts of money and the state of the run. */
static bool is_public(const char *cause_kind)
{
    static const enum cause_kind kinds[] = {CAUSE_RUN_BUDGET,     CAUSE_SHARED_BUDGET,
                                            CAUSE_RUNNING,        CAUSE_ENDED,
                                            CAUSE_TURN_IN_FLIGHT, CAUSE_NOT_CONVERSATION};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strcmp0(cause_kind, cause_kind_names[kinds[i]]) == 0)
            return true;
    return false;
}

const char *caller_view_error(const struct exchange *exchange, const char *error,
                              const struct cause *cause)
{
    bool is_shown =
        !error || !is_outsider(exchange) || (cause && is_public(cause_kind_names[cause->kind]));
    return is_shown ? error : WITHHELD;
}

const char *caller_view_refusal(const struct exchange *exchange, const char *error,
                                const struct cause *cause)
{
    if (caller_view_error(exchange, error, cause) == error)
        return error;
    log_line("a request for a published pipeline failed: %s", error);
    return "the server cannot run this now; " WITHHELD;
}

static void withhold_text(json_t *object, const char *key)
{
    if (json_is_string(json_object_get(object, key)))
        json_object_set_new(object, key, json_string(WITHHELD));
}

/* The kind of the cause stays, so that a program can still tell failures apart. */
static void withhold_error(json_t *object, const char *text_key, const char *cause_key)
{
    json_t *cause = json_object_get(object, cause_key);
    if (is_public(json_string_value(json_object_get(cause, "kind"))))
        return;
    withhold_text(object, text_key);
    withhold_text(object, cause_key);
    json_object_del(cause, "name");
    json_object_del(cause, "tags");
}

static json_t *without_errors(const struct exchange *exchange, json_t *object)
{
    if (is_outsider(exchange)) {
        withhold_error(object, "error", "cause");
        withhold_error(object, "obstacle", "obstacle_cause");
    }
    return object;
}

json_t *caller_view_result(const struct exchange *exchange, const struct result *result)
{
    return without_errors(exchange, shape_to_json(result_shape(), result));
}

json_t *caller_view_row(const struct exchange *exchange, const struct run_row *row)
{
    return without_errors(exchange, shape_to_json(run_row_shape(), row));
}

json_t *caller_view_event(const struct exchange *exchange, const struct record *record)
{
    struct part parts[RECORD_PART_COUNT];
    record_parts(record, parts);
    json_t *event = without_errors(exchange, parts_to_json(parts, RECORD_PART_COUNT));
    if (!is_outsider(exchange))
        return event;
    json_object_del(event, "pipeline");
    json_object_del(event, "workspace");
    if (record->type == RECORD_BRIEFING)
        json_object_set_new(event, "text", json_string(""));
    if (record->type == RECORD_TOOL_FINISHED && (record->tool_finished.outcome == OUTCOME_FAILED ||
                                                 record->tool_finished.outcome == OUTCOME_UNKNOWN))
        withhold_text(event, "output");
    return event;
}
