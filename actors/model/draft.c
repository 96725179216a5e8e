#include "actors/model/draft.h"

#include <string.h>
#include <sys/random.h>

#include "actors/model/model_request.h"
#include "common/base/text.h"

/* More than a reply may be, because some APIs send parts of it twice. */
#define HELD_BYTES_MAX (2 * REPLY_BYTES_MAX)

static void piece_destroy(void *data)
{
    struct piece *piece = data;
    json_decref(piece->fields);
    g_string_free(piece->body, TRUE);
    g_free(piece);
}

struct draft *draft_create(const struct model *model, const struct call_hooks *hooks)
{
    struct draft *draft = g_new(struct draft, 1);
    *draft = (struct draft){.quirks = vendor_quirks(model),
                            .hooks = hooks,
                            .text = g_string_new(NULL),
                            .refusal = g_string_new(NULL),
                            .reasoning = g_string_new(NULL),
                            .pieces = g_ptr_array_new_with_free_func(piece_destroy),
                            .fields = json_object(),
                            .usage = json_object()};
    return draft;
}

void draft_destroy(struct draft *draft)
{
    if (!draft)
        return;
    g_string_free(draft->text, TRUE);
    g_string_free(draft->refusal, TRUE);
    g_string_free(draft->reasoning, TRUE);
    g_ptr_array_unref(draft->pieces);
    json_decref(draft->fields);
    json_decref(draft->usage);
    json_decref(draft->error);
    g_free(draft->reason);
    g_free(draft);
}

static bool make_room(struct draft *draft, size_t bytes)
{
    draft->held_bytes += bytes;
    draft->too_large |= draft->held_bytes > HELD_BYTES_MAX;
    return !draft->too_large;
}

void draft_append(struct draft *draft, GString *to, const char *text)
{
    size_t length = strlen(text);
    draft->too_large |= to->len + length > TEXT_BYTES_MAX;
    if (make_room(draft, length))
        g_string_append_len(to, text, (gssize)length);
}

static void show_new_text(struct draft *draft, bool is_whole)
{
    const struct call_hooks *hooks = draft->hooks;
    struct text_span span;
    while ((span = think_scanner_next(&draft->scanner, draft->text, is_whole)).length) {
        const char *start = draft->text->str + span.start;
        if (span.is_reasoning) {
            g_autofree char *reasoning = g_strndup(start, span.length);
            draft_show_reasoning(draft, reasoning);
        } else if (hooks->on_text) {
            hooks->on_text(hooks->context, start);
        }
    }
}

void draft_add_text(struct draft *draft, const char *text)
{
    if (!*text || draft->error)
        return;
    draft_append(draft, draft->text, text);
    if (!draft->too_large)
        show_new_text(draft, false);
}

void draft_end_text(struct draft *draft)
{
    if (!draft->too_large && !draft->error)
        show_new_text(draft, true);
}

void draft_replace_text(struct draft *draft, const char *text)
{
    draft_end_text(draft);
    draft->held_bytes -= draft->text->len;
    draft_append(draft, g_string_truncate(draft->text, 0), text);
    draft->scanner = (struct think_scanner){.done = draft->text->len, .in_answer = true};
}

void draft_show_reasoning(const struct draft *draft, const char *text)
{
    if (*text && !draft->error && draft->hooks->on_reasoning)
        draft->hooks->on_reasoning(draft->hooks->context, text);
}

void draft_keep(struct draft *draft, json_t *fields, const char *key, json_t *value)
{
    if (!value || json_equal(json_object_get(fields, key), value))
        return;
    size_t bytes = json_is_number(value)
                       ? G_ASCII_DTOSTR_BUF_SIZE
                       : json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    if (make_room(draft, strlen(key) + bytes))
        json_object_set(fields, key, value);
}

void draft_keep_all(struct draft *draft, json_t *fields, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        draft_keep(draft, fields, key, member(object, key));
}

void draft_add_arguments(struct draft *draft, struct piece *call, const json_t *arguments)
{
    if (json_is_string(arguments)) {
        draft_append(draft, call->body, json_string_value(arguments));
    } else if (arguments) {
        g_autofree char *text = json_text(arguments);
        draft_append(draft, call->body, text);
    }
}

struct piece *draft_open(struct draft *draft, enum piece_kind kind, int64_t index)
{
    draft->too_large |= draft->pieces->len == REPLY_PIECES_MAX;
    /* The reply is already too large and will be discarded, so any piece will do. */
    if (draft->too_large && draft->pieces->len)
        return draft->pieces->pdata[0];
    struct piece *piece = g_new(struct piece, 1);
    *piece = (struct piece){kind, index, json_object(), g_string_new(NULL)};
    g_ptr_array_add(draft->pieces, piece);
    return piece;
}

struct piece *draft_find(const struct draft *draft, enum piece_kind kind, int64_t index)
{
    for (guint i = draft->pieces->len; i-- > 0;) {
        struct piece *piece = draft->pieces->pdata[i];
        if (piece->kind == kind && (index == NO_INDEX || piece->index == index))
            return piece;
    }
    return NULL;
}

int64_t draft_index(const json_t *object, const char *name)
{
    const json_t *index = member(object, name);
    return json_is_integer(index) ? json_integer_value(index) : NO_INDEX;
}

bool piece_is_call(const struct piece *piece)
{
    return piece->kind == PIECE_CALL && *member_text(piece->fields, "name");
}

void draft_stop(struct draft *draft, const char *reason)
{
    enum ending ending = *reason ? ending_of_reason(reason) : ENDING_NONE;
    if (ending <= draft->ending)
        return;
    draft->ending = ending;
    g_free(draft->reason);
    draft->reason = g_strdup(reason);
}

bool draft_is_refusal(const struct draft *draft)
{
    return draft->ending == ENDING_BLOCKED || draft->refusal->len;
}

void draft_fail(struct draft *draft, json_t *report)
{
    if (!draft->error)
        draft->error = json_incref(report);
}

void draft_add_usage(struct draft *draft, json_t *usage)
{
    const char *key;
    json_t *value;
    json_object_foreach (usage, key, value) {
        if (json_object_get(draft->usage, key) && !json_is_null(value))
            json_object_set(draft->usage, key, value);
        else
            draft_keep(draft, draft->usage, key, member(usage, key));
    }
}

/* Random, because a decoder does not see the transcript; and in the form that every provider
 * takes. GLib's generator will not do: forked actors could share its state. */
static const char *invent_id(struct arena *arena)
{
    static const char alphabet[] = LETTERS_AND_DIGITS;
    unsigned char noise[SHORT_CALL_ID_LENGTH];
    if (getentropy(noise, sizeof noise) < 0)
        g_error("the kernel gave no random bytes");
    char *id = arena_new(arena, char, sizeof noise + 1);
    for (size_t i = 0; i < sizeof noise; i++)
        id[i] = alphabet[noise[i] % (sizeof alphabet - 1)];
    return id;
}

static struct tool_call_list collect_calls(const struct draft *draft, struct arena *arena)
{
    /* When the cap cut a reply, even well-formed arguments prove nothing for its last call: they
     * may be empty, or a server may have closed the braces. */
    bool was_cut = draft->ending == ENDING_OUTPUT_CAP;
    const struct piece *suspect = was_cut ? draft_find(draft, PIECE_CALL, NO_INDEX) : NULL;
    struct tool_call *calls = arena_new(arena, struct tool_call, draft->pieces->len);
    size_t count = 0;
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < draft->pieces->len; i++) {
        const struct piece *piece = draft->pieces->pdata[i];
        if (!piece_is_call(piece) || piece == suspect)
            continue;
        json_auto_t *arguments = was_cut ? loose_parse_object(piece->body->str) : NULL;
        if (was_cut && !arguments)
            continue;
        char *id = arena_text(arena, member_text(piece->fields, "id"));
        calls[count++] = (struct tool_call){
            .id = *id && g_hash_table_add(ids, id) ? id : invent_id(arena),
            .name = arena_text(arena, member_text(piece->fields, "name")),
            .arguments =
                text_is_blank(piece->body->str) ? "{}" : arena_text(arena, piece->body->str),
        };
    }
    return (struct tool_call_list){calls, count};
}

static const char *name_of_last_call(const struct draft *draft, struct arena *arena)
{
    const struct piece *call = draft_find(draft, PIECE_CALL, NO_INDEX);
    if (!call)
        return NULL;
    const char *name = member_text(call->fields, "name");
    return *name && strlen(name) <= TOOL_NAME_LENGTH_MAX ? arena_text(arena, name) : "a tool";
}

static size_t reply_bytes(const struct reply *reply)
{
    size_t bytes = strlen(reply->text);
    EACH (call, reply->calls)
        bytes += strlen(call->id) + strlen(call->name) + strlen(call->arguments);
    return bytes;
}

/* State that does not fit is dropped: the reply is paid for, and is of use without it. */
static void attach_state(struct reply *reply, const struct model *model, const json_t *state,
                         struct arena *arena)
{
    struct provider_state *attached = arena_new(arena, struct provider_state, 1);
    /* In openai-chat only reasoning_details can hold one of Claude's signatures. */
    attached->portable = model->provider->api == API_OPENAI_CHAT &&
                         !member(member(state, "message"), "reasoning_details");
    attached->origin = request_origin(model, arena);
    attached->data = arena_adopt(arena, json_text(state));
    if (reply_bytes(reply) + strlen(attached->origin) + strlen(attached->data) <= REPLY_BYTES_MAX)
        reply->state = attached;
}

const struct reply *draft_reply(const struct draft *draft, const struct model *model,
                                const json_t *state, struct arena *arena)
{
    struct reply *reply = arena_new(arena, struct reply, 1);
    if (draft_is_refusal(draft)) {
        reply->stop = STOP_REFUSAL;
        reply->text = arena_text(arena, draft->refusal->str);
        return reply;
    }
    reply->text = arena_text(arena, think_tags_skip(draft->text));
    reply->phase = draft->phase;
    if (draft->pieces->len)
        reply->calls = collect_calls(draft, arena);
    if (reply_bytes(reply) > REPLY_BYTES_MAX)
        return NULL;
    if (draft->ending == ENDING_OUTPUT_CAP) {
        /* Its state would describe calls and reasoning that were never finished. */
        reply->stop = STOP_LENGTH;
        reply->cut_call = name_of_last_call(draft, arena);
        return reply;
    }
    reply->stop = reply->calls.count ? STOP_TOOL_CALLS : STOP_END;
    if (state)
        attach_state(reply, model, state, arena);
    return reply;
}
