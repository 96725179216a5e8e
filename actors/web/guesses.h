/* guesses.h - limits how fast each address can try tokens. Delaying the answer to a wrong one would
 * not do that, since a guesser need not wait for it. No I/O. */
#ifndef ACTORS_WEB_GUESSES_H
#define ACTORS_WEB_GUESSES_H
#include <sys/socket.h>

#include "actors/client/web_access.h"

#define GUESS_INTERVAL_S 6
/* A token this long cannot be guessed, so it is checked however many wrong ones have come. Then a
 * guesser who shares a proxy with others cannot lock them out. Generated tokens are longer. */
#define UNGUESSABLE_TOKEN_BYTES 32

#define GUESS_SOURCES 1024
#define WRONG_TOKENS_KEPT 64

/* Start it zeroed. Addresses share a fixed number of allowances, by their hash. */
struct guesses {
    int64_t clear_ms[GUESS_SOURCES]; /* when each has its whole allowance again */
    struct token_digest wrong[WRONG_TOKENS_KEPT];
    size_t wrong_count;
};

bool guesses_are_allowed(const struct guesses *guesses, const struct sockaddr *from,
                         int64_t now_ms);
/* True for a token that was wrong lately. A client that keeps sending an old one is not guessing.
 */
bool guesses_include(const struct guesses *guesses, const struct token_digest *token);
void guesses_add(struct guesses *guesses, const struct sockaddr *from,
                 const struct token_digest *token, int64_t now_ms);
#endif
