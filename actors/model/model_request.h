/* model_request.h - a prompt rearranged into messages that every provider accepts. Each API's
 * encoder turns this into JSON. */
#ifndef ACTORS_MODEL_MODEL_REQUEST_H
#define ACTORS_MODEL_MODEL_REQUEST_H
#include "actors/model/prompt.h"
#include "actors/model/vendor.h"
#include "common/base/loose_json.h"

#define SHORT_CALL_ID_LENGTH 9
#define TOOL_NAME_LENGTH_MAX 64
#define LETTERS_AND_DIGITS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

/* Two user or two assistant messages are never neighbours, and an assistant's calls are followed
 * at once by one result for each. Every call has an id of its own and a well-formed name.
 * A new field must be added to request_describe. */
struct request_message {
    enum role role;
    const char *text;            /* never blank, but NULL for an assistant who only calls tools */
    struct tool_call_list calls; /* assistant: see request_arguments */
    const char *state;           /* assistant: what this same model asked to have back, or NULL */
    enum phase phase;            /* assistant */
    const char *call_id;         /* tool */
    bool is_error;               /* tool */
    bool cache_mark;             /* the prompt up to here is worth a cache write */
    struct attachment_list attachments; /* user and tool */
};
struct request_message_list LIST_OF(struct request_message);

struct request {
    const struct model *model;
    struct quirks quirks;
    const char *instructions; /* never blank; or NULL */
    struct request_message_list messages;
    struct tool_offer_list tools;
    json_t *schema; /* for the provider to enforce, or NULL */
    bool schema_is_strict;
    GHashTable *blobs; /* the prompt's */
    /* For the Responses API: the id of each item so far, with the index of its message. */
    GHashTable *item_ids;
};

/* Borrows the model and the prompt. */
struct request request_prepare(const struct model *model, const struct prompt *prompt,
                               struct arena *arena);
void request_clear(struct request *request);

/* Writes out all that the JSON of the messages from `first` to before `end` is made from, so that
 * equal bytes mean equal JSON. The pieces for neighbouring ranges add up to those for the whole. */
void request_describe(const struct request *request, size_t first, size_t end,
                      void (*write)(void *context, const void *bytes, size_t size), void *context);

/* The call's arguments if they are a JSON object, and otherwise an empty one. Servers parse past
 * arguments, and refuse the request if they cannot. */
const char *request_arguments(const struct tool_call *call);

/* Identifies the model that a provider_state is for. */
const char *request_origin(const struct model *model, struct arena *arena);

/* A new object: the tool's name, its description, and its schema under `schema_key`. */
json_t *request_tool(const struct tool_offer *tool, const char *schema_key);
/* A new object: what every API's body starts with. */
json_t *request_body(const struct request *request, const char *cap_key);
/* For an API that takes an earlier reply as a list of items: how to encode each kind of item. */
struct item_encoders {
    const char *call_type; /* the type of the items in a state that stand for calls */
    json_t *(*text)(const struct request_message *reply);
    json_t *(*call)(const struct tool_call *call, json_t *kept); /* kept is that item, or NULL */
};
/* Appends an assistant's items: in the order of its state, or else its text and then its calls. */
void request_add_reply(json_t *list, const struct request_message *reply,
                       const struct item_encoders *encoders);
/* Adds Anthropic's cache_control to a block, and returns the block. */
json_t *request_mark_for_cache(json_t *block);
#endif
