/* media_parts.h - images and PDFs as each API's own parts of a message. */
#ifndef ACTORS_MODEL_MEDIA_PARTS_H
#define ACTORS_MODEL_MEDIA_PARTS_H
#include "actors/model/model_request.h"

/* A new array: for each of the message's attachments its name and then its content, and last the
 * message's text. Models answer better with the question after what it is about. */
json_t *media_parts(const struct request *request, const struct request_message *message);
/* The same; or just the text as a string, if the message has no attachment. */
json_t *media_parts_or_text(const struct request *request, const struct request_message *message);
#endif
