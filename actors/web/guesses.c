#include "actors/web/guesses.h"

#include <netinet/in.h>

#define INTERVAL_MS ((int64_t)GUESS_INTERVAL_S * 1000)
#define BURST 20

/* One host often has a whole /64 of IPv6 addresses, so that counts as one. */
static size_t source_of(const struct sockaddr *from)
{
    const void *start = &((const struct sockaddr_in *)from)->sin_addr;
    size_t size = sizeof(struct in_addr);
    if (from->sa_family == AF_INET6) {
        const struct in6_addr *address = &((const struct sockaddr_in6 *)from)->sin6_addr;
        bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
        start = address->s6_addr + (is_ipv4 ? sizeof *address - size : 0);
        size = is_ipv4 ? size : sizeof *address / 2;
    }
    g_autoptr(GBytes) bytes = g_bytes_new_static(start, size);
    return g_bytes_hash(bytes) % GUESS_SOURCES;
}

bool guesses_are_allowed(const struct guesses *guesses, const struct sockaddr *from, int64_t now_ms)
{
    return guesses->clear_ms[source_of(from)] - now_ms <= (BURST - 1) * INTERVAL_MS;
}

bool guesses_include(const struct guesses *guesses, const struct token_digest *token)
{
    for (size_t i = 0; i < WRONG_TOKENS_KEPT; i++)
        if (g_str_equal(guesses->wrong[i].text, token->text))
            return true;
    return false;
}

void guesses_add(struct guesses *guesses, const struct sockaddr *from,
                 const struct token_digest *token, int64_t now_ms)
{
    int64_t *clear_ms = &guesses->clear_ms[source_of(from)];
    *clear_ms = MAX(*clear_ms, now_ms) + INTERVAL_MS;
    guesses->wrong[guesses->wrong_count++ % WRONG_TOKENS_KEPT] = *token;
}
