/* secrets.h - the secrets, such as API keys, that this process holds, and their redaction from text
 * that leaves it. Wherever a function takes secrets, NULL means none. */
#ifndef ACTORS_RUNTIME_CHILD_SECRETS_H
#define ACTORS_RUNTIME_CHILD_SECRETS_H
#include "common/protocol/shape.h"

/* A shorter value is a placeholder, such as "none", and redacting it would spoil ordinary text. */
#define SECRET_BYTES_MIN 8

struct secrets;

/* Copies the values from this process's environment, without the white space around them. The
 * worker's shared keys are always included. */
struct secrets *secrets_create(struct texts variable_names);
void secrets_destroy(struct secrets *secrets);

/* Each value becomes "[redacted NAME]". Caller frees. */
char *secrets_redact(const struct secrets *secrets, const char *text);

/* Appends the bytes of `whole` from `from` up to `to`, redacted. A secret that lies only partly in
 * that range is redacted too, provided that all of it is in `whole`. */
void secrets_redact_part(const struct secrets *secrets, struct bytes whole, size_t from, size_t to,
                         GString *out);

/* How much of a text that is still growing can be redacted now: all of it, unless it ends in what
 * may be the start of a secret. */
size_t secrets_settled_bytes(const struct secrets *secrets, const char *text, size_t size);

size_t secrets_longest_bytes(const struct secrets *secrets);
#endif
