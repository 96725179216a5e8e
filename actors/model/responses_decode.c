/* Replies from OpenAI's Responses API.
 *
 * The reply's provider state is the list of output items. A tool call's item is kept without its
 * call_id, name and arguments, which the reply itself has. */
#include "actors/model/dialect.h"
#include "common/base/each.h"

static struct piece *piece_for(struct draft *draft, const json_t *item, int64_t index)
{
    enum piece_kind kind = member_is(item, "type", "function_call") ? PIECE_CALL : PIECE_BLOCK;
    struct piece *piece = draft_find(draft, kind, index);
    return piece && (index != NO_INDEX || !piece->is_whole) ? piece
                                                            : draft_open(draft, kind, index);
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

static enum phase phase_of(const json_t *item)
{
    if (member_is(item, "phase", phase_names[PHASE_COMMENTARY]))
        return PHASE_COMMENTARY;
    return member_is(item, "phase", phase_names[PHASE_FINAL_ANSWER]) ? PHASE_FINAL_ANSWER
                                                                     : PHASE_NONE;
}

/* Commentary is shown as reasoning, so that nobody takes it for the start of the answer. */
static void add_text(struct draft *draft, const json_t *message, const char *text)
{
    if (phase_of(message) == PHASE_COMMENTARY)
        draft_show_reasoning(draft, text);
    else
        draft_add_text(draft, text);
}

static void read_message(struct draft *draft, const json_t *item)
{
    size_t i;
    json_t *part;
    json_array_foreach (member(item, "content"), i, part) {
        if (member_is(part, "type", "refusal"))
            draft_append(draft, draft->refusal, member_text(part, "refusal"));
        else if (member_is(part, "type", "output_text") && !draft->text_was_streamed)
            add_text(draft, item, member_text(part, "text"));
    }
}

/* Where messages have phases, the reply's text is the last final answer. Failing that it is the
 * messages with no phase, and failing those, the commentary. */
static void choose_text(struct draft *draft)
{
    GString *texts[] = {[PHASE_NONE] = g_string_new(NULL),
                        [PHASE_COMMENTARY] = g_string_new(NULL),
                        [PHASE_FINAL_ANSWER] = g_string_new(NULL)};
    EACH_IN (const struct piece, piece, draft->pieces) {
        enum phase phase = phase_of(piece->fields);
        g_autoptr(GString) text = g_string_new(NULL);
        size_t i;
        json_t *part;
        json_array_foreach (member(piece->fields, "content"), i, part)
            if (member_is(part, "type", "output_text"))
                g_string_append(text, member_text(part, "text"));
        if (!text->len)
            continue;
        if (phase == PHASE_FINAL_ANSWER)
            g_string_truncate(texts[phase], 0);
        g_string_append_printf(texts[phase], "%s%s",
                               phase == PHASE_COMMENTARY && texts[phase]->len ? "\n\n" : "",
                               text->str);
    }
    if (texts[PHASE_FINAL_ANSWER]->len || texts[PHASE_COMMENTARY]->len) {
        if (texts[PHASE_FINAL_ANSWER]->len)
            draft->phase = PHASE_FINAL_ANSWER;
        else if (!texts[PHASE_NONE]->len)
            draft->phase = PHASE_COMMENTARY;
        draft_replace_text(draft, texts[draft->phase]->str);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_string_free(texts[i], TRUE);
}

/* Takes a finished item. The stream repeats each item whole, so only text is read from its
 * fragments. */
static void read_item(struct draft *draft, json_t *item, int64_t index)
{
    struct piece *piece = piece_for(draft, item, index);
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
    choose_text(draft);
    draft_stop(draft, member_text(member(response, "incomplete_details"), "reason"));
    draft_stop(draft, member_text(response, "status"));
    draft_stop(draft, status);
    draft_add_usage(draft, member(response, "usage"));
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
        const struct piece *message =
            draft_find(draft, PIECE_BLOCK, draft_index(event, "output_index"));
        add_text(draft, message ? message->fields : NULL, member_text(event, "delta"));
    } else if (g_str_equal(type, "reasoning_text.delta") ||
               g_str_equal(type, "reasoning_summary_text.delta")) {
        draft_show_reasoning(draft, member_text(event, "delta"));
    } else if (g_str_equal(type, "reasoning_summary_part.added")) {
        draft_show_reasoning(draft, draft_index(event, "summary_index") > 0 ? "\n\n" : "");
    } else if (g_str_equal(type, "output_item.added")) {
        /* Items do not always finish in order, so the piece is opened now to fix its position. */
        json_t *item = member(event, "item");
        struct piece *piece = piece_for(draft, item, draft_index(event, "output_index"));
        draft_keep(draft, piece->fields, "phase", member(item, "phase"));
    } else if (g_str_equal(type, "output_item.done")) {
        read_item(draft, member(event, "item"), draft_index(event, "output_index"));
    } else if (g_strv_contains(endings, type)) {
        read_response(draft, member(event, "response"), type);
    }
    return !g_str_equal(type, "in_progress") && !g_str_equal(type, "queued");
}

bool responses_read_whole(struct draft *draft, json_t *body)
{
    if (!json_is_array(member(body, "output")))
        return false;
    read_response(draft, body, "completed");
    return true;
}

/* Its id would refer to what the provider was asked not to store. */
static bool is_bare_reasoning(const json_t *item)
{
    return member_is(item, "type", "reasoning") && !*member_text(item, "encrypted_content") &&
           !json_array_size(member(item, "content"));
}

/* Another item's id is refused without the reasoning that led to it. */
static json_t *without_reasoning(const json_t *items)
{
    json_t *kept = json_array();
    size_t i;
    json_t *item;
    json_array_foreach (items, i, item) {
        if (member_is(item, "type", "message") || member_is(item, "type", "function_call")) {
            json_t *copy = json_copy(item);
            json_object_del(copy, "id");
            json_array_append_new(kept, copy);
        }
    }
    return kept;
}

json_t *responses_state(const struct draft *draft)
{
    json_auto_t *items = json_array();
    size_t followed = 0; /* reasoning with no item after it is refused */
    bool has_reasoning = false;
    bool has_bare_reasoning = false;
    bool has_phase = false;
    EACH_IN (const struct piece, piece, draft->pieces) {
        json_t *item = piece_is_call(piece) ? member(piece->fields, "item") : piece->fields;
        if (!member(item, "type"))
            return NULL;
        json_array_append(items, item);
        has_bare_reasoning |= is_bare_reasoning(item);
        has_phase |= member(item, "phase") != NULL;
        if (member_is(item, "type", "reasoning"))
            has_reasoning = true;
        else
            followed = json_array_size(items);
    }
    while (json_array_size(items) > followed)
        json_array_remove(items, followed);
    if (!followed)
        return NULL;
    if (has_bare_reasoning)
        return has_phase ? without_reasoning(items) : NULL;
    return has_reasoning || has_phase ? json_incref(items) : NULL;
}
