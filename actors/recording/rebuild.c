#include "actors/recording/rebuild.h"

#include "actors/kinds/agent/briefing.h"
#include "actors/kinds/agent/reasoning.h"
#include "actors/model/encoder.h"
#include "common/pipeline/pipeline.h"

static const struct bytes *content_of(GHashTable *blobs, const struct blob *blob, struct error *err)
{
    const struct bytes *content = g_hash_table_lookup(blobs, blob->hash);
    if (!content)
        error_set(err, "its blob %s is missing", blob->hash);
    return content;
}

static int unpack(GHashTable *blobs, const struct blob *blob, const struct shape *shape,
                  void *value, struct arena *arena, struct error *err)
{
    const struct bytes *content = content_of(blobs, blob, err);
    return content ? shape_unpack(*content, shape, value, arena, err) : -1;
}

static const char *encode(const struct msg_call_inputs *inputs, struct prompt prompt,
                          GHashTable *blobs, struct arena *arena, struct error *err)
{
    struct model model = *agent_model(inputs->agent, (size_t)inputs->terms->fallback);
    if (inputs->terms->max_tokens)
        model.max_tokens = inputs->terms->max_tokens;
    g_autoptr(GHashTable) encoded = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    EACH (entry, prompt.entries)
        EACH (attachment, entry->attachments) {
            const struct bytes *content = content_of(blobs, attachment->blob, err);
            if (!content)
                return NULL;
            g_hash_table_insert(encoded, (char *)attachment->blob->hash,
                                g_base64_encode(content->data, content->size));
        }
    prompt.blobs = encoded;
    prompt.held_tokens = inputs->terms->held_tokens;
    return model_encode(&model, &prompt, arena);
}

static const char *build_step(const struct msg_call_inputs *inputs, GHashTable *blobs,
                              struct arena *arena, struct error *err)
{
    g_autoptr(Arena) scratch = arena_create();
    const struct agent *agent = inputs->agent;
    const struct blob *servers = inputs->sources->servers;
    struct server_listing listing = {0};
    if (servers && unpack(blobs, servers, server_listing_shape(), &listing, scratch, err) < 0)
        return NULL;
    struct offered offered = offers_for(agent, &listing, scratch);
    if (inputs->briefing)
        agent = briefing_apply(agent, inputs->briefing, scratch);
    struct prompt prompt = reasoning_base_prompt(agent, offered, scratch);
    prompt.entries = reasoner_of(agent)->format_transcript(inputs->entries, scratch);
    return encode(inputs, prompt, blobs, arena, err);
}

static const char *build_whole(const struct msg_call_inputs *inputs, GHashTable *blobs,
                               struct arena *arena, struct error *err)
{
    g_autoptr(Arena) scratch = arena_create();
    struct whole_prompt whole;
    if (unpack(blobs, inputs->sources->prompt, whole_prompt_shape(), &whole, scratch, err) < 0)
        return NULL;
    return encode(inputs, (struct prompt){whole.instructions, whole.entries}, blobs, arena, err);
}

const char *rebuild_request(const struct msg_call_inputs *inputs, GHashTable *blobs,
                            struct arena *arena, struct error *err)
{
    const struct agent *agent = inputs->agent;
    if (agent->external || !agent_model(agent, (size_t)inputs->terms->fallback)) {
        error_set(err, "%s builds its own requests, so troupe has no record of them", agent->name);
        return NULL;
    }
    if (!inputs->sources) {
        error_set(err,
                  "it was sent by an earlier version of troupe, which did not record requests");
        return NULL;
    }
    const char *body =
        (inputs->sources->prompt ? build_whole : build_step)(inputs, blobs, arena, err);
    if (!body || !inputs->sha256 || g_str_equal(sha256_of_text(body).text, inputs->sha256))
        return body;
    error_set(err, "what this version of troupe builds does not have the recorded digest; use the "
                   "version that sent it");
    return NULL;
}
