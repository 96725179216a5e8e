/* agent_media.h - attachments on their way to a model, and from a tool. */
#ifndef ACTORS_KINDS_AGENT_AGENT_MEDIA_H
#define ACTORS_KINDS_AGENT_AGENT_MEDIA_H
#include "actors/model/prompt.h"
#include "actors/runtime/lease.h"

/* Makes *blobs the prompt's `blobs`. It is NULL or those of an earlier prompt, and only what that
 * lacks is downloaded. Fails if the model cannot take one of the attachments, or if the lease is
 * taken back. The caller unrefs the table either way. */
int agent_media_fetch(struct lease *lease, const struct model *model, const struct prompt *prompt,
                      GHashTable **blobs, struct error *err);

/* `text_tokens` with the most that the attachments can add, of those that this model has not
 * counted yet. `fallback` is its place in the agent's list. */
int64_t agent_media_tokens_at_most(const struct model *model, size_t fallback,
                                   const struct prompt *prompt, int64_t text_tokens);

/* Uploads a tool's files, and attaches them to its result. If they cannot be sent to the model, the
 * result is marked as failed and says why. */
struct action_result agent_media_attach(struct lease *lease, struct action_result result,
                                        struct media_file_list files);
#endif
