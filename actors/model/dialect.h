/* dialect.h - one API: an encoder and a decoder, neither of which does any I/O. */
#ifndef ACTORS_MODEL_DIALECT_H
#define ACTORS_MODEL_DIALECT_H
#include "actors/model/draft.h"
#include "actors/model/model_request.h"

struct dialect {
    const char *path; /* after the base URL */
    /* The body, with a list under `messages_key` that the request's messages will be added to. */
    json_t *(*frame)(const struct request *request);
    const char *messages_key;
    /* Adds a message to the list, which has all since the last of the assistant's, or more. */
    void (*add_message)(json_t *list, const struct request *request,
                        const struct request_message *message);
    /* False if the event is only a keep-alive. */
    bool (*read_event)(struct draft *draft, json_t *event);
    /* For a server that does not stream. False if the body is not a reply. */
    bool (*read_whole)(struct draft *draft, json_t *body);
    /* What `add_message` will need to send this reply back, or NULL. */
    json_t *(*state)(const struct draft *draft);
};

const struct dialect *dialect_of(enum api api);

enum event_reading { EVENT_GARBLED, EVENT_FILLER, EVENT_CONTENT };

json_t *chat_frame(const struct request *request);
void chat_add_message(json_t *list, const struct request *request,
                      const struct request_message *message);
bool chat_read_event(struct draft *draft, json_t *event);
/* Does what parsing the chunk and chat_read_event would, but quicker. The chunk is changed. It and
 * `envelope` are as for plain_chunk_read. */
enum event_reading chat_read_chunk(struct draft *draft, char *chunk, size_t size,
                                   GString *envelope);
bool chat_read_whole(struct draft *draft, json_t *body);
json_t *chat_state(const struct draft *draft);

json_t *responses_frame(const struct request *request);
void responses_add_message(json_t *list, const struct request *request,
                           const struct request_message *message);
bool responses_read_event(struct draft *draft, json_t *event);
bool responses_read_whole(struct draft *draft, json_t *body);
json_t *responses_state(const struct draft *draft);

json_t *anthropic_frame(const struct request *request);
void anthropic_add_message(json_t *list, const struct request *request,
                           const struct request_message *message);
bool anthropic_read_event(struct draft *draft, json_t *event);
bool anthropic_read_whole(struct draft *draft, json_t *body);
json_t *anthropic_state(const struct draft *draft);
#endif
