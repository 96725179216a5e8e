/* Replies from OpenAI's Chat Completions and the servers that copy it.
 *
 * The state is {"message": fields to add to the message, "calls": each call's extra_content}. */
#include "actors/model/dialect.h"

#include "actors/model/plain_chunk.h"

static void read_content(struct draft *draft, const json_t *message)
{
    draft_add_text(draft, member_text(message, "content"));
    size_t i;
    json_t *part;
    json_array_foreach (member(message, "content"), i, part) {
        if (member_is(part, "type", "text"))
            draft_add_text(draft, member_text(part, "text"));
        size_t j;
        json_t *thinking;
        json_array_foreach (member(part, "thinking"), j, thinking) /* Mistral */
            draft_show_reasoning(draft, member_text(thinking, "text"));
    }
}

/* Servers differ in its name, and some send it under two. */
static void add_reasoning(struct draft *draft, const char *returnable, const char *other)
{
    if (*returnable)
        draft_append(draft, draft->reasoning, returnable);
    draft_show_reasoning(draft, *returnable ? returnable : other);
}

static void read_reasoning(struct draft *draft, const json_t *message)
{
    const char *other = member_text(message, "reasoning");
    add_reasoning(draft, member_text(message, "reasoning_content"),
                  *other ? other : member_text(message, "reasoning_text"));
}

/* The call that a fragment extends, or NULL if it starts one. Gemini gives no index, and at times
 * no id either; some servers give every call the same index. */
static struct piece *call_extended_by(const struct draft *draft, const json_t *fragment)
{
    int64_t index = draft_index(fragment, "index");
    struct piece *call = draft_find(draft, PIECE_CALL, index);
    if (!call)
        return NULL;
    const char *id = member_text(fragment, "id");
    if (*id && member(call->fields, "id"))
        return member_is(call->fields, "id", id) ? call : NULL;
    bool has_name = *member_text(member(fragment, "function"), "name");
    return index == NO_INDEX && has_name && piece_is_call(call) ? NULL : call;
}

static void read_call(struct draft *draft, const json_t *fragment, bool is_whole)
{
    struct piece *call = is_whole ? NULL : call_extended_by(draft, fragment);
    if (!call)
        call = draft_open(draft, PIECE_CALL, draft_index(fragment, "index"));
    const json_t *function = member(fragment, "function");
    if (*member_text(fragment, "id"))
        draft_keep(draft, call->fields, "id", member(fragment, "id"));
    if (*member_text(function, "name"))
        draft_keep(draft, call->fields, "name", member(function, "name"));
    draft_keep(draft, call->fields, "extra_content", member(fragment, "extra_content"));
    draft_add_arguments(draft, call, member(function, "arguments"));
}

/* The member of an OpenRouter reasoning detail that arrives in fragments, or NULL. */
static const char *fragmented_member(const json_t *detail)
{
    if (member_is(detail, "type", "reasoning.text"))
        return "text";
    return member_is(detail, "type", "reasoning.summary") ? "summary" : NULL;
}

static void read_reasoning_detail(struct draft *draft, json_t *detail)
{
    const char *fragmented = fragmented_member(detail);
    int64_t index = draft_index(detail, "index");
    struct piece *block = draft_find(draft, PIECE_BLOCK, NO_INDEX);
    bool continues = fragmented && block && block->index == index &&
                     member_is(block->fields, "type", member_text(detail, "type")) &&
                     !*member_text(block->fields, "signature");
    if (!continues)
        block = draft_open(draft, PIECE_BLOCK, index);
    if (fragmented) {
        draft_append(draft, block->body, member_text(detail, fragmented));
        json_object_del(detail, fragmented);
    }
    draft_keep_all(draft, block->fields, detail);
}

static void read_message(struct draft *draft, const json_t *message, bool is_whole)
{
    read_reasoning(draft, message);
    read_content(draft, message);
    draft_append(draft, draft->refusal, member_text(message, "refusal"));
    draft_keep(draft, draft->fields, "extra_content", member(message, "extra_content"));
    size_t i;
    json_t *item;
    json_array_foreach (member(message, "reasoning_details"), i, item)
        read_reasoning_detail(draft, item);
    json_array_foreach (member(message, "tool_calls"), i, item)
        read_call(draft, item, is_whole);
}

/* Some gateways keep a stream open with chunks whose every field is empty. */
static bool has_content(json_t *delta)
{
    const char *key;
    json_t *value;
    json_object_foreach (delta, key, value)
        if ((json_string_length(value) || json_array_size(value)) && !g_str_equal(key, "role"))
            return true;
    return false;
}

static bool is_error(const json_t *chunk)
{
    return member(chunk, "error") || member_is(chunk, "object", "error");
}

static void read_ending(struct draft *draft, json_t *chunk, json_t *choice)
{
    if (is_error(chunk))
        draft_fail(draft, chunk);
    if (member(choice, "error"))
        draft_fail(draft, choice);
    draft_stop(draft, member_text(choice, "finish_reason"));

    json_t *usage = member(chunk, "usage");
    if (!usage)
        usage = member(member(chunk, "x_groq"), "usage");
    draft_add_usage(draft, usage);
    /* Some servers put a running count in every chunk. */
    if (usage && (draft->ending != ENDING_NONE || draft->error))
        draft->usage_is_final = true;
}

bool chat_read_event(struct draft *draft, json_t *event)
{
    json_t *choice = json_array_get(member(event, "choices"), 0);
    json_t *delta = member(choice, "delta");
    read_message(draft, delta, false);
    read_ending(draft, event, choice);
    return has_content(delta);
}

/* The parser is spared the envelope, except in an error, which may be quoted whole. */
static json_t *parse_chunk(char *chunk, size_t size, const GString *envelope)
{
    size_t skipped = envelope->len - 1;
    chunk[skipped] = '{';
    json_t *value = loose_parse(chunk + skipped, size - skipped);
    if (!is_error(value))
        return value;
    json_decref(value);
    chunk[skipped] = envelope->str[skipped];
    return loose_parse(chunk, size);
}

enum event_reading chat_read_chunk(struct draft *draft, char *chunk, size_t size, GString *envelope)
{
    struct plain_chunk plain;
    if (!plain_chunk_read(chunk, size, envelope, &plain)) {
        json_auto_t *value = parse_chunk(chunk, size, envelope);
        return !value                          ? EVENT_GARBLED
               : chat_read_event(draft, value) ? EVENT_CONTENT
                                               : EVENT_FILLER;
    }
    add_reasoning(draft, plain.reasoning_content, plain.reasoning);
    draft_add_text(draft, plain.content);
    draft_stop(draft, plain.finish_reason);
    return *plain.content || *plain.reasoning_content || *plain.reasoning ? EVENT_CONTENT
                                                                          : EVENT_FILLER;
}

bool chat_read_whole(struct draft *draft, json_t *body)
{
    json_t *choice = json_array_get(member(body, "choices"), 0);
    read_message(draft, member(choice, "message"), true);
    if (member(choice, "message"))
        draft_stop(draft, "stop");
    read_ending(draft, body, choice);
    return member(choice, "message");
}

json_t *chat_state(const struct draft *draft)
{
    if (!draft->pieces->len && !draft->reasoning->len && !json_object_size(draft->fields))
        return NULL;
    json_auto_t *message = json_copy(draft->fields);
    json_auto_t *details = json_array();
    json_auto_t *extras = json_array();
    bool has_extras = false;
    for (guint i = 0; i < draft->pieces->len; i++) {
        const struct piece *piece = draft->pieces->pdata[i];
        if (piece_is_call(piece)) {
            json_t *extra = member(piece->fields, "extra_content");
            json_array_append(extras, extra ? extra : json_null());
            has_extras |= extra != NULL;
        } else if (piece->kind == PIECE_BLOCK) {
            json_t *detail = json_copy(piece->fields);
            if (fragmented_member(detail))
                json_object_set_new(detail, fragmented_member(detail),
                                    json_string(piece->body->str));
            json_array_append_new(details, detail);
        }
    }
    if (json_array_size(details))
        json_object_set(message, "reasoning_details", details);
    if (draft->reasoning->len)
        json_object_set_new(message, "reasoning_content", json_string(draft->reasoning->str));
    if (!has_extras && !json_object_size(message))
        return NULL;
    return json_pack("{sO sO}", "message", message, "calls", extras);
}
