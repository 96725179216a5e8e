/* web_access.h - where the gateway listens by default, and who may use it. A token is
 * "NAME.SECRET". The state directory has a file for each name, with the role and the token's
 * SHA-256, so a change needs no lock and no restart. */
#ifndef ACTORS_CLIENT_WEB_ACCESS_H
#define ACTORS_CLIENT_WEB_ACCESS_H
#include "common/base/limits.h"
#include "common/host/home.h"
#include "common/protocol/types.h"

#define WEB_ADDRESS_DEFAULT "127.0.0.1:7180"

#define TOKEN_VARIABLE "TROUPE_WEB_TOKEN"
/* The name of the token that the gateway is started with. */
#define TOKEN_OWNER "owner"

struct token_digest {
    char text[65];
};

/* Whoever has shown a good token. */
struct bearer {
    char name[NAME_BYTES_MAX + 1];
    enum peer_role role; /* PEER_OWNER for TOKEN_OWNER */
    struct token_digest digest;
};

/* 256 random bits, in hexadecimal. Caller frees. */
char *token_secret(void);
struct token_digest token_digest(const char *token);

int token_check_name(const char *name, struct error *err);
/* The new token, which is stored nowhere. Caller frees. */
char *tokens_add(const struct home *home, const char *name, enum peer_role role, struct error *err);
int tokens_revoke(const struct home *home, const char *name, struct error *err);
/* By name, in the arena. */
struct key_row_list tokens_list(const struct home *home, struct arena *arena);

bool tokens_identify(const struct home *home, const struct token_digest *owner, const char *token,
                     struct bearer *bearer);
bool tokens_still_valid(const struct home *home, const struct bearer *bearer);
#endif
