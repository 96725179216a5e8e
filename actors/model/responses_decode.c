/* Replies from OpenAI's Responses API.
 *
 * The state is the list of output items. A call's is kept without what the reply itself has. */
#include "actors/model/dialect.h"

static struct piece *piece_for(struct draft *draft, const json_t *item, int64_t key)
{
    enum piece_kind kind = member_is(item, "type", "function_call") ? PIECE_CALL : PIECE_BLOCK;
    struct piece *piece = draft_find(draft, kind, key);
    return piece && (key != NO_KEY || !piece->is_whole) ? piece : draft_open(draft, kind, key);
}

/* A piece's "id" is the one that results are paired on, so the item's own goes under "item". */
static void read_call(struct draft *draft, struct piece *call, json_t *item)
{
    draft_keep(draft, call->fields, "id", member(item, "call_id"));
    draft_keep(draft, call->fields, "name", member(item, "name"));
    draft_add_arguments(draft, call, member(item, "arguments"));
    json_object_del(item, "call_id");
    json_object_del(item, "name");
    json_object_del(item, "arguments");
    draft_keep(draft, call->fields, "item", item);
}

static void read_message(struct draft *draft, const json_t *item)
{
    size_t i;
    json_t *part;
    json_array_foreach (member(item, "content"), i, part) {
        if (member_is(part, "type", "refusal"))
            draft_append(draft, draft->refusal, member_text(part, "refusal"));
        else if (member_is(part, "type", "output_text") && !draft->text_was_streamed)
            draft_add_text(draft, member_text(part, "text"));
    }
}

/* Only text is taken from fragments: each item comes again, whole. */
static void read_item(struct draft *draft, json_t *item, int64_t key)
{
    struct piece *piece = piece_for(draft, item, key);
    if (piece->is_whole)
        return;
    piece->is_whole = true;
    if (piece->kind == PIECE_CALL) {
        read_call(draft, piece, item);
        return;
    }
    if (member_is(item, "type", "message"))
        read_message(draft, item);
    draft_keep_all(draft, piece->fields, item);
}

static bool all_items_are_whole(const struct draft *draft)
{
    for (guint i = 0; i < draft->pieces->len; i++)
        if (!((const struct piece *)draft->pieces->pdata[i])->is_whole)
            return false;
    return draft->pieces->len > 0;
}

static void read_response(struct draft *draft, json_t *response, const char *status)
{
    size_t i;
    json_t *item;
    if (!all_items_are_whole(draft))
        json_array_foreach (member(response, "output"), i, item)
            read_item(draft, item, (int64_t)i);
    if (member(response, "error"))
        draft_fail(draft, response);
    draft_stop(draft, member_text(member(response, "incomplete_details"), "reason"));
    draft_stop(draft, status);
    draft_count(draft, member(response, "usage"));
    draft->usage_is_final = draft->ended = true;
}

bool responses_read_event(struct draft *draft, json_t *event)
{
    static const char prefix[] = "response.";
    static const char *const endings[] = {"completed", "incomplete", "failed", NULL};
    const char *type = member_text(event, "type");
    if (g_str_equal(type, "error") || member(event, "error"))
        draft_fail(draft, event);
    if (!g_str_has_prefix(type, prefix))
        return false;
    type += sizeof prefix - 1;

    if (g_str_equal(type, "output_text.delta")) {
        draft->text_was_streamed = true;
        draft_add_text(draft, member_text(event, "delta"));
    } else if (g_str_equal(type, "output_item.added")) {
        /* Items do not always finish in order, so this fixes its place. */
        piece_for(draft, member(event, "item"), draft_key(event, "output_index"));
    } else if (g_str_equal(type, "output_item.done")) {
        read_item(draft, member(event, "item"), draft_key(event, "output_index"));
    } else if (g_strv_contains(endings, type)) {
        json_t *response = member(event, "response");
        draft_stop(draft, member(response, "error") ? "" : member_text(response, "status"));
        read_response(draft, response, type);
    }
    return !g_str_equal(type, "in_progress") && !g_str_equal(type, "queued");
}

bool responses_read_whole(struct draft *draft, json_t *body)
{
    if (!json_is_array(member(body, "output")))
        return false;
    read_response(draft, body, member(body, "status") ? member_text(body, "status") : "completed");
    return true;
}

json_t *responses_state(const struct draft *draft)
{
    json_auto_t *items = json_array();
    size_t followed = 0; /* reasoning with no item after it is refused */
    bool is_needed = false;
    for (guint i = 0; i < draft->pieces->len; i++) {
        const struct piece *piece = draft->pieces->pdata[i];
        json_t *item = piece_is_call(piece) ? member(piece->fields, "item") : piece->fields;
        bool is_reasoning = member_is(item, "type", "reasoning");
        /* A bare id refers to what we asked the provider not to store, and the other items' ids
         * would be refused without it. */
        bool is_bare =
            !*member_text(item, "encrypted_content") && !json_array_size(member(item, "content"));
        if (!member(item, "type") || (is_reasoning && is_bare))
            return NULL;
        json_array_append(items, item);
        is_needed |= is_reasoning || member(item, "phase");
        if (!is_reasoning)
            followed = json_array_size(items);
    }
    while (json_array_size(items) > followed)
        json_array_remove(items, followed);
    return is_needed && followed ? json_incref(items) : NULL;
}
