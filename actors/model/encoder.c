/* A body is a head, the settled messages, the recent messages and a tail. The head and the tail are
 * the frame, which is built every time. Messages are settled once no cache mark is among them. */
#include "actors/model/encoder.h"

#include <string.h>

#include "actors/model/dialect.h"
#include "actors/model/frame.h"
#include "common/base/json.h"

struct encoder {
    GString *body;
    size_t head_bytes, settled_bytes;
    size_t settled_count;
    GString *copy;            /* of all that the settled messages were encoded from */
    struct sha256_ctx digest; /* of the head and the settled messages */
    GHashTable *item_ids;     /* see struct request */
};

struct encoder *encoder_create(void)
{
    struct encoder *encoder = g_new(struct encoder, 1);
    *encoder =
        (struct encoder){.body = g_string_new(NULL),
                         .copy = g_string_new(NULL),
                         .item_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return encoder;
}

void encoder_destroy(struct encoder *encoder)
{
    if (!encoder)
        return;
    g_string_free(encoder->body, TRUE);
    g_string_free(encoder->copy, TRUE);
    g_hash_table_unref(encoder->item_ids);
    g_free(encoder);
}

static void add_to_copy(void *copy, const void *bytes, size_t size)
{
    g_string_append_len(copy, bytes, (gssize)size);
}

struct comparison {
    const GString *copy;
    size_t at;
    bool differs;
};

static void compare_with_copy(void *context, const void *bytes, size_t size)
{
    struct comparison *comparison = context;
    comparison->differs = comparison->differs || size > comparison->copy->len - comparison->at ||
                          memcmp(comparison->copy->str + comparison->at, bytes, size) != 0;
    comparison->at += size;
}

/* An API may join other neighbours into one message, but never joins these. */
static bool may_split_at(const struct request *request, size_t at)
{
    return at < request->messages.count && request->messages.items[at].role == ROLE_ASSISTANT;
}

static bool starts_with_settled(const struct encoder *encoder, const struct request *request)
{
    struct comparison comparison = {encoder->copy};
    if (!encoder->settled_count || !may_split_at(request, encoder->settled_count))
        return false;
    request_describe(request, 0, encoder->settled_count, compare_with_copy, &comparison);
    return !comparison.differs;
}

/* All before the last reply but one. The next step moves the cache marks that come after it. */
static size_t count_settled(const struct request *request)
{
    int replies = 0;
    for (size_t at = request->messages.count; at-- > 0;)
        if (may_split_at(request, at) && ++replies == 2)
            return at;
    return 0;
}

static gboolean is_unsettled(UNUSED void *id, void *message_index, void *encoder)
{
    return GPOINTER_TO_SIZE(message_index) >= ((struct encoder *)encoder)->settled_count;
}

/* Leaves the body with this head and the settled messages. */
static void begin_body(struct encoder *encoder, const char *head, size_t head_bytes)
{
    GString *body = g_string_truncate(encoder->body, encoder->head_bytes + encoder->settled_bytes);
    g_hash_table_foreach_remove(encoder->item_ids, is_unsettled, encoder);
    if (encoder->settled_count && head_bytes == encoder->head_bytes &&
        memcmp(body->str, head, head_bytes) == 0)
        return;
    g_string_erase(body, 0, (gssize)encoder->head_bytes);
    g_string_prepend_len(body, head, (gssize)head_bytes);
    encoder->head_bytes = head_bytes;
    sha256_init(&encoder->digest);
    sha256_update(&encoder->digest, body->len, (const uint8_t *)body->str);
}

/* Appends those that follow the settled ones, up to `end`. */
static void append_messages(struct encoder *encoder, const struct request *request, size_t end)
{
    const struct dialect *dialect = dialect_of(request->model->provider->api);
    json_auto_t *items = json_array();
    for (size_t i = encoder->settled_count; i < end; i++)
        dialect->add_message(items, request, &request->messages.items[i]);
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (encoder->body->len > encoder->head_bytes)
            g_string_append_c(encoder->body, ',');
        json_append(encoder->body, json_array_get(items, i), JSON_COMPACT);
    }
}

static void digest_unsettled(const struct encoder *encoder, struct sha256_ctx *digest)
{
    size_t from = encoder->head_bytes + encoder->settled_bytes;
    sha256_update(digest, encoder->body->len - from, (const uint8_t *)encoder->body->str + from);
}

static void settle(struct encoder *encoder, const struct request *request)
{
    size_t count = count_settled(request);
    if (count <= encoder->settled_count)
        return;
    append_messages(encoder, request, count);
    digest_unsettled(encoder, &encoder->digest);
    request_describe(request, encoder->settled_count, count, add_to_copy, encoder->copy);
    encoder->settled_bytes = encoder->body->len - encoder->head_bytes;
    encoder->settled_count = count;
}

struct encoded_request encoder_encode(struct encoder *encoder, const struct model *model,
                                      const struct prompt *prompt)
{
    g_autoptr(Arena) scratch = arena_create();
    struct request request = request_prepare(model, prompt, scratch);
    request.item_ids = encoder->item_ids;
    struct frame frame = frame_encode(&request, prompt->held_tokens, scratch);
    if (!frame.tail || !starts_with_settled(encoder, &request)) {
        encoder->settled_count = encoder->settled_bytes = 0;
        g_string_truncate(encoder->copy, 0);
    }
    size_t reused_bytes = encoder->settled_bytes;
    begin_body(encoder, frame.head, strlen(frame.head));
    if (frame.tail) {
        settle(encoder, &request);
        append_messages(encoder, &request, request.messages.count);
        g_string_append(encoder->body, frame.tail);
    }
    request_clear(&request);
    struct sha256_ctx digest = encoder->digest;
    digest_unsettled(encoder, &digest);
    return (struct encoded_request){encoder->body->str, sha256_so_far(&digest), reused_bytes};
}

const char *model_encode(const struct model *model, const struct prompt *prompt,
                         struct arena *arena)
{
    g_autoptr(Encoder) encoder = encoder_create();
    return arena_text(arena, encoder_encode(encoder, model, prompt).body);
}
