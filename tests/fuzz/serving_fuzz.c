/* What a caller or a webhook's sender can make the gateway read: the input as a chat completion
 * request, and its lines as a delivery's headers. */
#include "actors/web/adapters/openai_request.h"
#include "actors/web/webhook_signature.h"
#include "tests/fuzz/fuzz.h"

#define NOW_MS 1700000000000

static void check_completion(struct bytes input, struct arena *arena)
{
    g_autoptr(json_t) body = json_read_bytes(input.data, input.size, 0, NULL);
    g_autoptr(json_t) attach = json_array();
    struct openai_request request;
    struct error err;
    if (!json_is_object(body))
        return;
    if (openai_request_read(body, attach, &request, arena, &err) < 0) {
        REQUIRE(is_text(err.text) && *err.text);
        return;
    }
    REQUIRE(is_text(request.model));
    REQUIRE(!request.task || (is_text(request.task) && *request.task));
    for (size_t i = 0; i < json_array_size(attach); i++)
        REQUIRE(is_text(json_string_value(json_object_get(json_array_get(attach, i), "name"))));
}

/* The fuzzer does not know the secret, so nothing that it writes may pass. */
static void check_delivery(struct bytes input, const char *secret, struct arena *arena)
{
    g_auto(GStrv) lines = g_strsplit(arena_bytes(arena, input.data, input.size), "\n", 4);
    const char *headers[4] = {0};
    for (size_t i = 0; lines[i]; i++)
        headers[i] = lines[i];
    struct delivery delivery = {input, headers[0], headers[1], headers[2], headers[3]};
    struct error err;
    REQUIRE(!webhook_verify(webhook_key_create(secret, arena, &err), &delivery, NOW_MS, &err));
    REQUIRE(is_safe_line(err.text));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    check_completion(input, arena);
    check_delivery(input, "a made-up secret for webhooks", arena);
    check_delivery(input, "whsec_YSBtYWRlLXVwIHNlY3JldCBmb3Igd2ViaG9va3M=", arena);
}
