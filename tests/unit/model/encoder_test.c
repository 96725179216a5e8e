/* An encoder that has built earlier requests gives the same body and digest as a new one, however
 * the history has changed, and does not encode an unchanged history again. */
#include "actors/model/encoder.h"
#include "actors/model/model_request.h"
#include "tests/unit/model/fixture.h"

#define SEEDS 60
#define CHANGES 60
#define PICK(history, ...)                                                                         \
    pick(history, (const char *[]){__VA_ARGS__},                                                   \
         sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *))

struct history {
    struct arena *arena;
    GRand *random;
    struct model *model;
    GArray *entries;
    struct prompt prompt;
};

static int below(const struct history *history, size_t end)
{
    return g_rand_int_range(history->random, 0, (gint32)end);
}

static const char *pick(const struct history *history, const char *const *texts, size_t count)
{
    return quoted(history->arena, texts[below(history, count)]);
}

static const char *any_text(const struct history *history)
{
    return PICK(history, "", " ", "a", "b", "a 'quote'\n", "é");
}

static const char *any_state(const struct history *history)
{
    if (history->model->provider->api == CHAT)
        return PICK(history, "{'message':{'reasoning_content':'hm'},'calls':[]}",
                    "{'message':{},'calls':[{'k':1}]}", "{'message':{},'calls':[{'k':2}]}");
    return PICK(history, "[{'type':'reasoning','id':'r1'}]", "[{'type':'reasoning','id':'r2'}]",
                "[{'type':'function_call','id':'r1'},{'type':'tool_use'}]", "[]");
}

static struct attachment_list any_attachments(const struct history *history)
{
    struct blob blob = {PICK(history, "one", "two")};
    struct attachment file = {PICK(history, "x", "y"), below(history, 2) ? MEDIA_PNG : MEDIA_PDF,
                              &blob};
    return (struct attachment_list){COPY(history->arena, attachment, &file),
                                    below(history, 3) == 0};
}

static struct tool_call any_call(const struct history *history)
{
    return (struct tool_call){PICK(history, "c1", "c2", "c 3"), PICK(history, "f", "g"),
                              PICK(history, "{'n':1}", "{'n':2}", "{")};
}

static const struct reply *any_reply(const struct history *history)
{
    struct tool_call calls[] = {any_call(history), any_call(history)};
    struct provider_state state = {request_origin(history->model, history->arena),
                                   any_state(history), .portable = true};
    struct reply reply = {any_text(history),
                          STOP_END,
                          {calls, (size_t)below(history, 3)},
                          below(history, 4) ? NULL : &state};
    return COPY(history->arena, reply, &reply);
}

static void add_entry(struct history *history, struct entry entry)
{
    g_array_append_val(history->entries, entry);
}

static void add_step(struct history *history)
{
    const struct reply *reply = any_reply(history);
    add_entry(history, (struct entry){.role = ROLE_ASSISTANT, .reply = reply});
    EACH (call, reply->calls)
        add_entry(history, (struct entry){.role = ROLE_TOOL,
                                          .call_id = call->id,
                                          .text = any_text(history),
                                          .attachments = any_attachments(history)});
    if (!reply->calls.count || below(history, 3) == 0)
        add_entry(history, (struct entry){.role = ROLE_USER,
                                          .text = any_text(history),
                                          .agent = PICK(history, NULL, "writer"),
                                          .attachments = any_attachments(history)});
}

/* Changes one field, so that nothing else gives the change away. */
static void edit_reply(const struct history *history, struct reply *reply)
{
    struct tool_call *call = reply->calls.count ? (struct tool_call *)reply->calls.items : NULL;
    int choice = below(history, 5);
    if (choice == 0 && reply->state)
        ((struct provider_state *)reply->state)->data = any_state(history);
    else if (choice == 1 && call)
        call->arguments = any_call(history).arguments;
    else if (choice == 2 && call)
        call->name = any_call(history).name;
    else if (choice == 3)
        reply->phase = reply->phase ? PHASE_NONE : PHASE_COMMENTARY;
    else
        reply->text = any_text(history);
}

static void edit_entry(const struct history *history, struct entry *entry)
{
    int choice = below(history, 3);
    if (entry->reply)
        edit_reply(history, (struct reply *)entry->reply);
    else if (choice == 0)
        entry->is_error = !entry->is_error;
    else if (choice == 1)
        entry->attachments = any_attachments(history);
    else
        entry->text = any_text(history);
}

static void change(struct history *history)
{
    GArray *entries = history->entries;
    guint at = (guint)below(history, entries->len);
    switch (below(history, 20)) {
    case 0:
        g_array_remove_range(entries, 0, at);
        break;
    case 1:
        g_array_set_size(entries, at + 1);
        break;
    case 2:
        history->model->max_tokens = below(history, 2000);
        break;
    case 3:
        history->prompt.instructions = any_text(history);
        break;
    case 4:
        fixture_provider(history->model)->name = PICK(history, "lab", "gemini", "openrouter");
        break;
    case 5:
        history->model->name = PICK(history, "m", "claude-5", "mistral");
        break;
    case 6:
        history->model->request = PICK(history, NULL, "{'seed':1}", "{'messages':1,'input':[1]}");
        break;
    default:
        if (below(history, 2))
            edit_entry(history, &g_array_index(entries, struct entry, at));
        else
            add_step(history);
    }
}

static const struct prompt *prompt_of(struct history *history)
{
    history->prompt.entries =
        (struct entry_list){(const void *)history->entries->data, history->entries->len};
    return &history->prompt;
}

static void any_change_gives_what_a_new_encoder_would(UNUSED void **state)
{
    g_autoptr(GHashTable) blobs = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(blobs, "one", "b25l");
    g_hash_table_insert(blobs, "two", "dHdv");
    int reuses = 0;
    for (guint32 seed = 0; seed < 3 * SEEDS; seed++) {
        g_autoptr(Arena) arena = arena_create();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
        g_autoptr(Encoder) encoder = encoder_create();
        struct history history = {
            arena, random, fixture_model(arena, "lab", CHAT + seed % 3), entries, {.blobs = blobs}};
        add_entry(&history, (struct entry){.role = ROLE_USER, .text = "Begin."});
        for (int i = 0; i < CHANGES; i++) {
            change(&history);
            struct encoded_request request =
                encoder_encode(encoder, history.model, prompt_of(&history));
            assert_string_equal(request.body, model_encode(history.model, &history.prompt, arena));
            g_autofree char *digest =
                g_compute_checksum_for_string(G_CHECKSUM_SHA256, request.body, -1);
            assert_string_equal(request.sha256.text, digest);
            json_auto_t *parsed = json_loads(request.body, 0, NULL);
            assert_non_null(parsed);
            reuses += request.reused_bytes > 0;
        }
    }
    assert_true(reuses > SEEDS * CHANGES / 2);
}

static void a_step_encodes_only_the_last_few(UNUSED void **state)
{
    static const size_t result_bytes = 1000;
    for (enum api api = CHAT; api <= ANTHROPIC; api++) {
        g_autoptr(Arena) arena = arena_create();
        g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
        g_autoptr(Encoder) encoder = encoder_create();
        struct history history = {arena, NULL, fixture_model(arena, "lab", api), entries};
        struct reply reply = {"", STOP_TOOL_CALLS, {&(struct tool_call){"c", "f", "{}"}, 1}};
        const char *result = arena_adopt(arena, g_strnfill(result_bytes, 'x'));
        add_entry(&history, (struct entry){.role = ROLE_USER, .text = "Begin."});
        for (int step = 0; step < 50; step++) {
            add_entry(&history, (struct entry){.role = ROLE_ASSISTANT, .reply = &reply});
            add_entry(&history, (struct entry){.role = ROLE_TOOL, .call_id = "c", .text = result});
            history.model->max_tokens--; /* as when a budget runs low */
            struct encoded_request request =
                encoder_encode(encoder, history.model, prompt_of(&history));
            assert_true(strlen(request.body) - request.reused_bytes < 5 * result_bytes);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_change_gives_what_a_new_encoder_would),
        cmocka_unit_test(a_step_encodes_only_the_last_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
