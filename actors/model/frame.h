/* frame.h - all of a request's body but its messages: the API's own fields, then the effort, the
 * user's fields and the limits on price. */
#ifndef ACTORS_MODEL_FRAME_H
#define ACTORS_MODEL_FRAME_H
#include "actors/model/model_request.h"

/* The JSON before the messages, and after them. */
struct frame {
    const char *head;
    const char *tail; /* NULL if the head is the whole body, which then has none of the messages */
};

struct frame frame_encode(const struct request *request, int64_t held_tokens, struct arena *arena);
#endif
