/* Replies from Anthropic's Messages API.
 *
 * If any block is thinking, the reply's provider state is the list of all its blocks. In that list
 * a tool call is only a marker of its position. */
#include "actors/model/dialect.h"
#include "common/base/text.h"

static void add_text(struct draft *draft, struct piece *block, const char *text)
{
    draft_add_text(draft, text);
    if (block)
        draft_append(draft, block->body, text);
}

static void start_block(struct draft *draft, json_t *block, int64_t index)
{
    if (member_is(block, "type", "tool_use")) {
        struct piece *call = draft_open(draft, PIECE_CALL, index);
        draft_keep(draft, call->fields, "id", member(block, "id"));
        draft_keep(draft, call->fields, "name", member(block, "name"));
        /* In a stream this is an empty stand-in for the fragments to come. */
        if (json_object_size(member(block, "input")))
            draft_add_arguments(draft, call, member(block, "input"));
        return;
    }
    struct piece *piece = draft_open(draft, PIECE_BLOCK, index);
    add_text(draft, piece, member_text(block, "text"));
    draft_append(draft, piece->body, member_text(block, "thinking"));
    draft_show_reasoning(draft, member_text(block, "thinking"));
    json_object_del(block, "text");
    json_object_del(block, "thinking");
    draft_keep_all(draft, piece->fields, block);
}

static void extend_block(struct draft *draft, const json_t *delta, int64_t index)
{
    bool is_call = member_is(delta, "type", "input_json_delta");
    struct piece *piece = draft_find(draft, is_call ? PIECE_CALL : PIECE_BLOCK, index);
    draft_show_reasoning(draft, member_text(delta, "thinking"));
    if (member_is(delta, "type", "text_delta"))
        add_text(draft, piece, member_text(delta, "text"));
    else if (piece && member_is(delta, "type", "signature_delta"))
        draft_keep(draft, piece->fields, "signature", member(delta, "signature"));
    else if (piece)
        draft_append(draft, piece->body, member_text(delta, is_call ? "partial_json" : "thinking"));
}

static void read_ending(struct draft *draft, const json_t *ending, json_t *usage)
{
    draft_stop(draft, member_text(ending, "stop_reason"));
    if (draft->ending == ENDING_BLOCKED)
        draft_append(draft, draft->refusal,
                     member_text(member(ending, "stop_details"), "explanation"));
    draft_add_usage(draft, usage);
    draft->usage_is_final |= member(usage, "output_tokens") != NULL;
}

bool anthropic_read_event(struct draft *draft, json_t *event)
{
    const char *type = member_text(event, "type");
    if (g_str_equal(type, "content_block_delta"))
        extend_block(draft, member(event, "delta"), draft_index(event, "index"));
    else if (g_str_equal(type, "content_block_start"))
        start_block(draft, member(event, "content_block"), draft_index(event, "index"));
    else if (g_str_equal(type, "message_start"))
        draft_add_usage(draft, member(member(event, "message"), "usage"));
    else if (g_str_equal(type, "message_delta"))
        read_ending(draft, member(event, "delta"), member(event, "usage"));
    else if (g_str_equal(type, "message_stop"))
        draft->ended = true;
    else if (member(event, "error"))
        draft_fail(draft, event);
    else
        return false;
    return true;
}

bool anthropic_read_whole(struct draft *draft, json_t *body)
{
    size_t i;
    json_t *block;
    json_array_foreach (member(body, "content"), i, block)
        start_block(draft, block, (int64_t)i);
    read_ending(draft, body, member(body, "usage"));
    return json_is_array(member(body, "content"));
}

json_t *anthropic_state(const struct draft *draft)
{
    json_auto_t *blocks = json_array();
    bool has_thinking = false;
    for (guint i = 0; i < draft->pieces->len; i++) {
        const struct piece *piece = draft->pieces->pdata[i];
        const char *type = member_text(piece->fields, "type");
        if (piece_is_call(piece)) {
            json_array_append_new(blocks, json_pack("{ss}", "type", "tool_use"));
        } else if (g_str_equal(type, "text") && !text_is_blank(piece->body->str)) {
            json_array_append_new(blocks,
                                  json_pack("{ss ss}", "type", type, "text", piece->body->str));
        } else if (g_str_has_suffix(type, "thinking")) {
            json_t *block = json_copy(piece->fields);
            if (g_str_equal(type, "thinking"))
                json_object_set_new(block, "thinking", json_string(piece->body->str));
            json_array_append_new(blocks, block);
            has_thinking = true;
        }
    }
    return has_thinking ? json_incref(blocks) : NULL;
}
