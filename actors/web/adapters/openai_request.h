/* openai_request.h - reads the body of a chat completion request. No I/O. */
#ifndef ACTORS_WEB_ADAPTERS_OPENAI_REQUEST_H
#define ACTORS_WEB_ADAPTERS_OPENAI_REQUEST_H
#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/base/json.h"

/* It points into the body and the arena. */
struct openai_request {
    const char *model;
    const char *task;
    json_t *inputs, *metadata; /* objects, or NULL */
    bool is_streamed, wants_usage;
};

/* Adds the messages' images and files to the list `attach`, in the form that the API takes. */
int openai_request_read(json_t *body, json_t *attach, struct openai_request *request,
                        struct arena *arena, struct error *err);
#endif
