#include "actors/model/model_request.h"

#include <string.h>

#include "actors/model/strict.h"
#include "common/base/sha256.h"
#include "common/base/text.h"
#include "common/schema/modernise.h"

#define ORIGIN_HASH_DIGITS 16
#define OPENAI_CHAT_ID_LENGTH_MAX 40
#define RESPONSES_ID_LENGTH_MAX 64
#define NAME_CHARACTERS LETTERS_AND_DIGITS "_-"

struct builder {
    const struct request *request;
    struct arena *arena;
    struct request_message *messages;
    size_t count;
    /* The text of the last message, unless that is just one entry's, which it then borrows. */
    GString *pending;
    GHashTable *ids;    /* of the calls so far: how often each has been asked for */
    const char *origin; /* NULL until a reply has state to compare with it */
};

const char *request_origin(const struct model *model, struct arena *arena)
{
    const struct provider *provider = model->provider;
    /* Hashed, because a URL can hold a password. */
    struct sha256_text url = sha256_of_text(provider->base_url);
    return arena_printf(arena, "%s/%s %s %.*s", provider->name, model->name,
                        api_names[provider->api], ORIGIN_HASH_DIGITS, url.text);
}

/* The index of the first entry whose signed reasoning can still be sent. A signature is stale once
 * the instructions or tools have changed. Claude accepts a history that lacks the oldest signatures
 * but not one with a gap, so all before the last stale one are dropped too. */
static size_t first_with_valid_state(const struct prompt *prompt, struct arena *arena)
{
    const char *binding = NULL;
    for (size_t i = prompt->entries.count; i-- > 0;) {
        const struct reply *reply = prompt->entries.items[i].reply;
        if (!reply || !reply->state || !reply->state->binding)
            continue;
        binding = binding ? binding : prompt_digest(prompt, arena);
        if (!g_str_equal(reply->state->binding, binding))
            return i + 1;
    }
    return 0;
}

static bool id_is_well_formed(const struct request *request, const char *id)
{
    size_t length = strlen(id);
    enum api api = request->model->provider->api;
    if (request->quirks.short_call_ids)
        return length == SHORT_CALL_ID_LENGTH && !id[strspn(id, LETTERS_AND_DIGITS)];
    if (api == API_ANTHROPIC)
        return length && !id[strspn(id, NAME_CHARACTERS)];
    if (api == API_OPENAI_RESPONSES)
        return length && length <= RESPONSES_ID_LENGTH_MAX;
    /* Some gateways keep a signature in a long id, so only OpenAI's own limit is applied. */
    return length &&
           (!request->quirks.max_completion_tokens || length <= OPENAI_CHAT_ID_LENGTH_MAX);
}

static const char *derive_id(const char *seed, struct arena *arena)
{
    static const char alphabet[] = LETTERS_AND_DIGITS;
    uint8_t digest[SHORT_CALL_ID_LENGTH];
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, strlen(seed), (const uint8_t *)seed);
    sha256_digest(&context, sizeof digest, digest);
    char *id = arena_new(arena, char, SHORT_CALL_ID_LENGTH + 1);
    for (size_t i = 0; i < SHORT_CALL_ID_LENGTH; i++)
        id[i] = alphabet[digest[i] % (sizeof alphabet - 1)];
    return id;
}

/* An id that this provider would refuse, or that an earlier call had, is replaced. The new one
 * depends only on what came before, so the next request repeats it. */
static const char *wire_id(struct builder *builder, const char *id)
{
    guint uses = GPOINTER_TO_UINT(g_hash_table_lookup(builder->ids, id));
    g_hash_table_insert(builder->ids, (char *)id, GUINT_TO_POINTER(uses + 1));
    if (!uses && id_is_well_formed(builder->request, id))
        return id;
    const char *seed = uses ? arena_printf(builder->arena, "%s %u", id, uses) : id;
    return wire_id(builder, derive_id(seed, builder->arena));
}

/* A model can make up a name such as "functions.read file", which a server refuses to be told. */
static const char *wire_name(const char *name, struct arena *arena)
{
    size_t length = strlen(name);
    if (length && length <= TOOL_NAME_LENGTH_MAX && !name[strspn(name, NAME_CHARACTERS)])
        return name;
    char *plain = arena_printf(arena, "%.*s", TOOL_NAME_LENGTH_MAX, length ? name : "_");
    return g_strcanon(plain, NAME_CHARACTERS, '_');
}

static enum role last_role(const struct builder *builder)
{
    return builder->count ? builder->messages[builder->count - 1].role : ROLE_NONE;
}

static void add_attachments(struct builder *builder, struct request_message *message,
                            struct attachment_list added)
{
    struct attachment_list had = message->attachments;
    if (!added.count)
        return;
    struct attachment *items =
        arena_new(builder->arena, struct attachment, had.count + added.count);
    for (size_t i = 0; i < had.count + added.count; i++)
        items[i] = i < had.count ? had.items[i] : added.items[i - had.count];
    message->attachments = (struct attachment_list){items, had.count + added.count};
}

static void close_message(struct builder *builder)
{
    if (!builder->count)
        return;
    struct request_message *last = &builder->messages[builder->count - 1];
    if (builder->pending->len)
        last->text = arena_text(builder->arena, builder->pending->str);
    else if (!last->text && last->role != ROLE_ASSISTANT)
        last->text = "(empty)";
    g_string_truncate(builder->pending, 0);
}

/* Starts a message, or adds to the last one if it has the same role. Returns that message. */
static struct request_message *append_message(struct builder *builder, enum role role,
                                              const char *author, const char *text)
{
    if (role != last_role(builder) || role == ROLE_TOOL) {
        close_message(builder);
        builder->messages[builder->count++].role = role;
    }
    struct request_message *message = &builder->messages[builder->count - 1];
    GString *pending = builder->pending;
    if (text_is_blank(text))
        return message;
    if (!author && !message->text && !pending->len) {
        message->text = text;
        return message;
    }
    if (message->text)
        g_string_assign(pending, g_steal_pointer(&message->text));
    if (pending->len)
        g_string_append(pending, "\n\n");
    if (author)
        g_string_append(g_string_append(g_string_append_c(pending, '['), author), "]:\n");
    g_string_append(pending, text);
    return message;
}

/* Adds the result of call `id`, which is among the entries between `from` and the assistant's next
 * one. */
static void add_result(struct builder *builder, const char *id, const char *sent_id,
                       struct entry_list entries, size_t from, bool *used)
{
    static const struct entry missing = {.text = "No result was recorded.", .is_error = true};
    const struct entry *result = &missing;
    for (size_t i = from; i < entries.count && entries.items[i].role != ROLE_ASSISTANT; i++) {
        if (!used[i] && g_strcmp0(entries.items[i].call_id, id) == 0) {
            result = &entries.items[i];
            used[i] = true;
            break;
        }
    }
    struct request_message *message = append_message(builder, ROLE_TOOL, NULL, result->text);
    message->call_id = sent_id;
    message->is_error = result->is_error;
    message->attachments = result->attachments;
}

static void add_user_entry(struct builder *builder, const struct entry *entry)
{
    if (builder->request->quirks.no_user_after_tool && last_role(builder) == ROLE_TOOL)
        append_message(builder, ROLE_ASSISTANT, NULL, "Noted.");
    add_attachments(builder, append_message(builder, ROLE_USER, entry->agent, entry->text),
                    entry->attachments);
}

/* In the chat API a result holds only text, so the attachments of the last `count` results follow
 * them in a user message. */
static void move_attachments_out(struct builder *builder, size_t count)
{
    struct request_message moved = {0};
    for (size_t i = builder->count - count; i < builder->count; i++) {
        add_attachments(builder, &moved, builder->messages[i].attachments);
        builder->messages[i].attachments = (struct attachment_list){0};
    }
    if (moved.attachments.count)
        add_user_entry(builder, &(struct entry){.text = "The tool calls returned these files.",
                                                .attachments = moved.attachments});
}

/* Returns the calls as they are sent. */
static struct tool_call_list add_reply(struct builder *builder, const struct reply *reply,
                                       bool signatures_hold)
{
    /* The calls of a cut reply never ran, and would be refused without their reasoning. */
    size_t count = reply->stop == STOP_LENGTH ? 0 : reply->calls.count;
    if (text_is_blank(reply->text) && !count)
        return (struct tool_call_list){0};
    struct tool_call *calls = arena_new(builder->arena, struct tool_call, count);
    for (size_t i = 0; i < count; i++) {
        const struct tool_call *call = &reply->calls.items[i];
        calls[i] = (struct tool_call){.id = wire_id(builder, call->id),
                                      .name = wire_name(call->name, builder->arena),
                                      .arguments = call->arguments};
    }
    /* State describes one whole reply, so it does not survive a merge. */
    const struct provider_state *state = reply->state;
    if (state && !builder->origin)
        builder->origin = request_origin(builder->request->model, builder->arena);
    bool keeps_state = last_role(builder) != ROLE_ASSISTANT && state &&
                       (signatures_hold || state->portable) &&
                       g_str_equal(state->origin, builder->origin);
    struct request_message *message = append_message(builder, ROLE_ASSISTANT, NULL, reply->text);
    message->calls = (struct tool_call_list){calls, count};
    message->phase = reply->phase;
    message->state = keeps_state ? state->data : NULL;
    return message->calls;
}

/* A cache write costs a quarter more than plain input, and a read a tenth, so a write pays if it is
 * read about one time in four. A first call with no tools is most often the agent's only one: its
 * messages get no mark. (The encoders always mark the instructions, which every run of a batch
 * shares.) The previous call's end is marked again because a provider looks back only 20 blocks. */
static void mark_for_cache(struct builder *builder)
{
    bool goes_on = builder->request->tools.count > 0;
    for (size_t i = builder->count; i-- > 1;) {
        if (builder->messages[i].role == ROLE_ASSISTANT) {
            builder->messages[i - 1].cache_mark = goes_on = true;
            break;
        }
    }
    if (builder->count)
        builder->messages[builder->count - 1].cache_mark = goes_on;
}

static struct request_message_list arrange(const struct request *request,
                                           const struct prompt *prompt, struct arena *arena)
{
    struct entry_list entries = prompt->entries;
    size_t first_valid = first_with_valid_state(prompt, arena);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    size_t count_max = 0;
    EACH (entry, entries)
        count_max += 3 + (entry->reply ? entry->reply->calls.count : 0);
    g_autoptr(GString) pending = g_string_new(NULL);
    struct builder builder = {.request = request,
                              .arena = arena,
                              .messages = arena_new(arena, struct request_message, count_max),
                              .pending = pending,
                              .ids = ids};
    bool *used = arena_new(arena, bool, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (entry->role == ROLE_ASSISTANT && entry->reply) {
            struct tool_call_list sent = add_reply(&builder, entry->reply, i >= first_valid);
            for (size_t n = 0; n < sent.count; n++)
                add_result(&builder, entry->reply->calls.items[n].id, sent.items[n].id, entries,
                           i + 1, used);
            if (request->model->provider->api == API_OPENAI_CHAT)
                move_attachments_out(&builder, sent.count);
        } else if (!used[i]) { /* a user's, or a result whose call is gone */
            add_user_entry(&builder, entry);
        }
    }
    close_message(&builder);
    mark_for_cache(&builder);
    return (struct request_message_list){builder.messages, builder.count};
}

static void ask_for_schema(struct request *request, const char *text, struct arena *arena)
{
    const struct quirks *quirks = &request->quirks;
    enum api api = request->model->provider->api;
    json_auto_t *schema = loose_parse_object(text);
    if (quirks->splits_nullable_enums)
        strict_split_nullable_enums(schema);
    bool is_strict = strict_accepts(api, schema);
    /* Anthropic has no mode but the strict one. */
    bool is_sent = quirks->schema_form != SCHEMA_UNSUPPORTED &&
                   (quirks->schema_with_tools || !request->tools.count) &&
                   (api == API_ANTHROPIC ? is_strict : member_is(schema, "type", "object"));
    if (is_sent) {
        request->schema = json_incref(schema);
        request->schema_is_strict = is_strict;
    }
    if (request->schema_is_strict && quirks->shows_schema)
        return;
    const char *before = request->instructions;
    request->instructions = arena_printf(
        arena,
        "%s%sGive your answer as JSON that follows this JSON Schema, with no other text:\n%s",
        before ? before : "", before ? "\n\n" : "", text);
}

/* A chat server that has given reasoning_content wants it back. */
static bool has_reasoning_content(struct request_message_list messages)
{
    EACH (message, messages) {
        if (!message->state || !strstr(message->state, "\"reasoning_content\""))
            continue;
        json_auto_t *state = loose_parse_object(message->state);
        if (member(member(state, "message"), "reasoning_content"))
            return true;
    }
    return false;
}

struct request request_prepare(const struct model *model, const struct prompt *prompt,
                               struct arena *arena)
{
    struct request request = {
        .model = model,
        .quirks = vendor_quirks(model),
        .instructions = text_is_blank(prompt->instructions) ? NULL : prompt->instructions,
        .tools = prompt->tools,
        .blobs = prompt->blobs,
    };
    request.messages = arrange(&request, prompt, arena);
    request.quirks.wants_reasoning |= has_reasoning_content(request.messages);
    if (prompt->reply_schema)
        ask_for_schema(&request, prompt->reply_schema, arena);
    return request;
}

void request_clear(struct request *request)
{
    json_decref(request->schema);
    request->schema = NULL;
}

struct description {
    void (*write)(void *context, const void *bytes, size_t size);
    void *context;
};

/* NULL is a byte that starts no UTF-8. */
static void describe_text(const struct description *to, const char *text)
{
    to->write(to->context, text ? text : "\xFF", text ? strlen(text) + 1 : 1);
}

static void describe_message(const struct description *to, const struct request_message *message)
{
    size_t numbers[] = {message->role,       message->phase,       message->is_error,
                        message->cache_mark, message->calls.count, message->attachments.count};
    to->write(to->context, numbers, sizeof numbers);
    describe_text(to, message->text);
    describe_text(to, message->state);
    describe_text(to, message->call_id);
    EACH (call, message->calls) {
        describe_text(to, call->id);
        describe_text(to, call->name);
        describe_text(to, call->arguments);
    }
    EACH (attachment, message->attachments) {
        describe_text(to, attachment->name);
        describe_text(to, media_type_names[attachment->media_type]);
        describe_text(to, attachment->blob->hash);
    }
}

void request_describe(const struct request *request, size_t first, size_t end,
                      void (*write)(void *context, const void *bytes, size_t size), void *context)
{
    struct description to = {write, context};
    const struct provider *provider = request->model->provider;
    if (first == 0) { /* what decides the quirks */
        describe_text(&to, api_names[provider->api]);
        describe_text(&to, provider->name);
        describe_text(&to, provider->base_url);
        describe_text(&to, request->model->name);
        write(context, &request->quirks.wants_reasoning, sizeof(bool));
    }
    for (size_t i = first; i < end; i++)
        describe_message(&to, &request->messages.items[i]);
}

const char *request_arguments(const struct tool_call *call)
{
    json_auto_t *arguments = loose_parse_object(call->arguments);
    return arguments ? call->arguments : "{}";
}

json_t *request_tool(const struct tool_offer *tool, const char *schema_key)
{
    json_t *schema = tool->parameters ? loose_parse_object(tool->parameters) : NULL;
    if (!schema)
        schema = json_object();
    schema_modernise(schema);
    return json_pack("{ss ss* so}", "name", tool->name, "description", tool->description,
                     schema_key, schema);
}

json_t *request_body(const struct request *request, const char *cap_key)
{
    const struct model *model = request->model;
    json_t *body = json_pack("{ss sb sI}", "model", model->name, "stream", true, cap_key,
                             (json_int_t)model->max_tokens);
    if (model->temperature.known)
        json_object_set_new(body, "temperature", json_real(model->temperature.value));
    return body;
}

void request_add_reply(json_t *list, const struct request_message *reply,
                       const struct item_encoders *encoders)
{
    json_auto_t *items = reply->state ? loose_parse(reply->state, strlen(reply->state)) : NULL;
    size_t next_call = 0;
    size_t i;
    json_t *item;
    json_array_foreach (items, i, item) {
        if (!member_is(item, "type", encoders->call_type))
            json_array_append(list, item);
        else if (next_call < reply->calls.count)
            json_array_append_new(list, encoders->call(&reply->calls.items[next_call++], item));
    }
    if (!items && reply->text)
        json_array_append_new(list, encoders->text(reply));
    while (next_call < reply->calls.count)
        json_array_append_new(list, encoders->call(&reply->calls.items[next_call++], NULL));
}

json_t *request_mark_for_cache(json_t *block)
{
    json_object_set_new(block, "cache_control", json_pack("{ss}", "type", "ephemeral"));
    return block;
}
