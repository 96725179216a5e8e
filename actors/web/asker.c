#include "actors/web/asker.h"

#include "common/base/each.h"

#define UNANSWERED_MAX 1024
/* So that a flood of answers cannot keep the loop from its other work. */
#define PUMP_ANSWERS_MAX 64

struct question {
    int64_t id;
    answer_handler *handler; /* NULL once it is forgotten */
    void *context;
};

struct asker {
    struct client *client;
    GHashTable *questions; /* by id */
};

struct asker *asker_create(struct client *client)
{
    struct asker asker = {client, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free)};
    return g_memdup2(&asker, sizeof asker);
}

void asker_destroy(struct asker *asker)
{
    if (!asker)
        return;
    g_hash_table_unref(asker->questions);
    g_free(asker);
}

void asker_ask(struct asker *asker, struct msg request, answer_handler *handler, void *context)
{
    struct question *question = g_new(struct question, 1);
    *question = (struct question){link_request(asker->client->link, request), handler, context};
    g_hash_table_insert(asker->questions, &question->id, question);
}

void asker_forget(struct asker *asker, const void *context)
{
    EACH_VALUE (struct question, question, asker->questions)
        if (question->context == context)
            question->handler = NULL;
}

bool asker_is_full(const struct asker *asker)
{
    return g_hash_table_size(asker->questions) >= UNANSWERED_MAX;
}

void asker_pump(struct asker *asker)
{
    for (int count = 0; count < PUMP_ANSWERS_MAX; count++) {
        g_autoptr(Arena) arena = arena_create();
        struct msg answer;
        struct error err;
        int found = client_read(asker->client, &answer, arena, &err);
        /* The link keeps the request for the broker's successor. */
        if (found < 0)
            log_line("%s", err.text);
        if (found <= 0)
            return;
        g_autofree struct question *question = NULL;
        g_hash_table_steal_extended(asker->questions, &answer.id, NULL, (void **)&question);
        if (question && question->handler)
            question->handler(question->context, &answer);
    }
}
