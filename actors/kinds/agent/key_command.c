#include "actors/kinds/agent/key_command.h"

#include <string.h>

#include "actors/net/http.h"
#include "actors/runtime/child/child.h"
#include "actors/runtime/child/shared_keys.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define COMMAND_TIMEOUT_MS 60000
/* After a run that was of no use, so that a batch does not run the command for each of its rows. */
#define COMMAND_REST_MS 5000
#define ERRORS_BYTES_MAX 500

struct key_source {
    struct lease *lease;
    const struct provider *provider;
    const char *name; /* of the shared key */
    const char *key;  /* the one in use */
    int64_t version;
};

/* Cloud tools read many variables, so the command gets all but those that hold other keys. */
static struct texts variables_to_pass(const struct lease *lease, struct arena *arena)
{
    g_auto(GStrv) all = g_listenv();
    const char **names = arena_new(arena, const char *, g_strv_length(all));
    size_t count = 0;
    for (char **name = all; *name; name++) {
        bool is_secret = false;
        EACH (secret, lease->assignment->secret_env)
            is_secret |= g_str_equal(*secret, *name);
        if (!is_secret)
            names[count++] = arena_text(arena, *name);
    }
    return (struct texts){names, count};
}

/* NULL if the output is a key. It is never quoted, since it may hold one among other things. */
static const char *flaw_of(const struct child_result *result, const char *output,
                           struct arena *arena)
{
    if (capture_total(result->output) > SHARED_KEY_BYTES_MAX)
        return "printed too much for a key";
    if (result->end != CHILD_EXITED || result->code)
        return child_result_describe(result, arena);
    if (!*output)
        return "printed nothing";
    if (strlen(output) > SHARED_KEY_BYTES_MAX || strchr(output, ' ') ||
        !http_is_header_value(output))
        return "printed more than one word, but must print the key alone";
    return NULL;
}

static char *errors_without_output(const struct child_result *result, const char *output)
{
    g_autofree char *text = capture_text(result->errors, NULL);
    g_autoptr(GString) errors = g_string_new(text);
    g_auto(GStrv) words = g_strsplit_set(output, " \t\r\n\"", 0);
    for (char **word = words; *word; word++)
        if (strlen(*word) >= SECRET_BYTES_MIN)
            g_string_replace(errors, *word, "[redacted]", 0);
    return text_line_for_terminal(g_strstrip(errors->str));
}

/* False if the turn was ended first, which says nothing about the command. */
static bool run_command(const struct key_source *source, struct shared_key *shared)
{
    const struct lease *lease = source->lease;
    g_autoptr(Arena) arena = arena_create();
    struct child_spec spec = {.guardian = lease->host->guardian,
                              .argv = source->provider->api_key_command,
                              .directory = lease->workspace,
                              .env = variables_to_pass(lease, arena),
                              .keep_fd = lease->host->worker_lock_fd};
    struct child_limits limits = {
        .deadline_ms = MIN(clock_monotonic_ms() + COMMAND_TIMEOUT_MS, lease->deadline_ms),
        .output_bytes_max = SHARED_KEY_BYTES_MAX,
        .errors_bytes_max = 4 * SHARED_KEY_BYTES_MAX,
        .stop_when_full = true};
    struct child_result result = child_run(&spec, (struct bytes){0}, &limits, &lease->wait_hook);
    bool is_over = result.end == CHILD_ABANDONED || clock_monotonic_ms() >= lease->deadline_ms;
    const char *output = g_strstrip((char *)arena_adopt(arena, capture_text(result.output, NULL)));
    const char *flaw = flaw_of(&result, output, arena);
    if (!flaw) {
        shared_key_set(shared, output);
        shared->failure.text[0] = '\0';
    } else if (!is_over) {
        g_autofree char *printed = errors_without_output(&result, output);
        /* Before it is cut, or a part of a key could remain. */
        g_autofree char *errors = secrets_redact(lease->secrets, printed);
        error_set(&shared->failure, "api_key_command %s%s%.*s", flaw, *errors ? ": " : "",
                  (int)text_fit(errors, ERRORS_BYTES_MAX), errors);
        shared->next_run_ms = clock_monotonic_ms() + COMMAND_REST_MS;
    }
    child_result_clear(&result);
    return !is_over;
}

/* Takes the shared key, after running the command if there is no good one. Actors that need it
 * meanwhile wait for the lock, and so for that one run. */
static bool take_key(struct key_source *source, struct attempt *failure)
{
    struct lease *lease = source->lease;
    *failure = (struct attempt){.outcome = ATTEMPT_ABANDONED, .error = "it was interrupted"};
    struct shared_key *shared =
        shared_key_lock(source->name, &lease->wait_hook, lease->deadline_ms);
    if (!shared)
        return false;
    bool must_run =
        (!shared->version || shared->was_refused) && clock_monotonic_ms() >= shared->next_run_ms;
    bool has_key = !must_run || run_command(source, shared);
    if (has_key && *shared->failure.text) {
        has_key = false;
        /* A command that has worked before may only have lost its network. */
        failure->outcome = shared->version ? ATTEMPT_RETRYABLE : ATTEMPT_FAILED;
        failure->cause = CAUSE_KEY_REFUSED;
        failure->error = arena_printf(lease->arena, "provider %s: %s", source->provider->name,
                                      shared->failure.text);
    }
    source->key = arena_text(lease->arena, shared->value);
    source->version = shared->version;
    shared_key_unlock(shared);
    return has_key;
}

static void record_verdict(const struct key_source *source, const struct attempt *attempt,
                           bool is_second_try)
{
    const struct lease *lease = source->lease;
    /* A reply that has been paid for does not wait for another actor's run of the command. */
    struct shared_key *shared = shared_key_lock(source->name, &lease->wait_hook,
                                                attempt->key_refused ? lease->deadline_ms : 0);
    if (!shared)
        return;
    if (shared->version == source->version) {
        shared->was_accepted |= attempt->reply != NULL;
        shared->was_refused |= attempt->key_refused;
        if (attempt->key_refused && is_second_try && !shared->was_accepted)
            shared->next_run_ms = clock_monotonic_ms() + COMMAND_REST_MS;
    }
    shared_key_unlock(shared);
}

/* The workspace is part of it, since the same words can name another script in another one. */
static const char *shared_name(const struct lease *lease, const struct provider *provider)
{
    GString *name = g_string_new(lease->workspace);
    EACH (word, provider->api_key_command)
        g_string_append_printf(name, "\n%zu %s", strlen(*word), *word);
    return arena_adopt(lease->arena, g_string_free(name, FALSE));
}

struct attempt attempt_with_key(struct lease *lease, struct http *http, const struct model *model,
                                const char *body, const struct call_hooks *hooks)
{
    if (!model->provider->api_key_command.count)
        return model_attempt(http, model, body, hooks, lease->arena);
    struct key_source source = {lease, model->provider, shared_name(lease, model->provider)};
    struct attempt attempt = {0};
    for (int tries = 0; tries == 0 || (tries == 1 && attempt.key_refused); tries++) {
        int64_t refused_version = source.version;
        struct attempt failure;
        if (!take_key(&source, &failure))
            return failure;
        if (source.version == refused_version)
            break;
        struct call_hooks with_key = *hooks;
        with_key.key = source.key;
        attempt = model_attempt(http, model, body, &with_key, lease->arena);
        attempt.key_refused &= !attempt.may_be_billed;
        record_verdict(&source, &attempt, tries == 1);
    }
    return attempt;
}
