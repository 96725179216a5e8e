#include "actors/model/call_failure.h"

#include <inttypes.h>
#include <string.h>

#include "actors/model/endpoint.h"
#include "actors/model/overflow.h"
#include "common/base/text.h"

#define MESSAGE_SHOWN_BYTES_MAX 600
#define WORD_SHOWN_BYTES_MAX 64

enum failure_cause {
    FAILURE_TRANSIENT,
    FAILURE_BAD_REPLY, /* the model wrote something that the provider rejected */
    FAILURE_RATE,
    FAILURE_ABOVE_RATE, /* the one request is larger than the rate limit */
    FAILURE_MONEY,
    FAILURE_OVERFLOW,
    FAILURE_KEY,
    FAILURE_FORBIDDEN,
    FAILURE_NOT_FOUND,
    FAILURE_REDIRECT,
    FAILURE_FILTERED,
    FAILURE_REQUEST,
};

struct clue {
    const char *text;
    enum failure_cause cause;
};

/* Error codes and types that settle the cause, whatever the HTTP status. */
static const struct clue decisive_codes[] = {
    {"insufficient_quota", FAILURE_MONEY},
    {"billing_error", FAILURE_MONEY},
    {"billing_hard_limit_reached", FAILURE_MONEY},
    {"billing_not_active", FAILURE_MONEY},
    {"credit_balance_exhausted", FAILURE_MONEY},
    {"project_spend_limit_exceeded", FAILURE_MONEY},
    {"organization_spend_limit_exceeded", FAILURE_MONEY},
    {"organization_usage_limit_exceeded", FAILURE_MONEY},
    {"data_residency_mismatch", FAILURE_REQUEST},
    {"context_length_exceeded", FAILURE_OVERFLOW},
    {"exceed_context_size_error", FAILURE_OVERFLOW},
    {"too_many_prompt_tokens", FAILURE_OVERFLOW},
    {"model_context_window_exceeded", FAILURE_OVERFLOW},
    {"model_max_prompt_tokens_exceeded", FAILURE_OVERFLOW},
    {"request_too_large", FAILURE_OVERFLOW},
    {"invalid_api_key", FAILURE_KEY},
    {"tool_use_failed", FAILURE_BAD_REPLY},
    {"json_validate_failed", FAILURE_BAD_REPLY},
    {"model_not_found", FAILURE_NOT_FOUND},
    {"model_decommissioned", FAILURE_NOT_FOUND},
    {0},
};

/* Phrases in the message, for vendors with no such code. "Quota" is not here, because Gemini says
 * it of rate limits too. */
static const struct clue phrases[] = {
    {"credit balance is too low", FAILURE_MONEY},
    {"insufficient balance", FAILURE_MONEY},
    {"API usage limits", FAILURE_MONEY},
    {"spend limit", FAILURE_MONEY},
    {"spending limit", FAILURE_MONEY},
    {"content filtering policy", FAILURE_FILTERED},
    {"content management policy", FAILURE_FILTERED},
    {"content policy", FAILURE_FILTERED},
    {"violating our usage polic", FAILURE_FILTERED},
    {"violates usage guidelines", FAILURE_FILTERED},
    {"content exists risk", FAILURE_FILTERED},
    {"considered high risk", FAILURE_FILTERED},
    {"inappropriate content", FAILURE_FILTERED},
    {"was flagged", FAILURE_FILTERED},
    {"for safety reasons", FAILURE_FILTERED},
    {"incorrect API key", FAILURE_KEY},
    {"API key not valid", FAILURE_KEY},
    {"valid API key", FAILURE_KEY},
    {"model not exist", FAILURE_NOT_FOUND},
    {"not a valid model id", FAILURE_NOT_FOUND},
    {"invalid model:", FAILURE_NOT_FOUND},
    {"--jinja", FAILURE_REQUEST}, /* llama.cpp answers 500 */
    {0},
};

/* For an error inside a success, which has no status of its own. */
static const struct clue status_codes[] = {
    {"rate_limit_error", FAILURE_RATE},
    {"rate_limit_exceeded", FAILURE_RATE},
    {"authentication_error", FAILURE_KEY},
    {"permission_error", FAILURE_FORBIDDEN},
    {"not_found_error", FAILURE_NOT_FOUND},
    {"invalid_request_error", FAILURE_REQUEST},
    {0},
};

struct attempt failure(const struct model *model, enum attempt_outcome outcome, struct arena *arena,
                       const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *reason = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = g_strdup_printf("provider %s: %s", model->provider->name, reason);
    return (struct attempt){.outcome = outcome,
                            .fault = outcome == ATTEMPT_RETRYABLE ? PROVIDER_FAULT_REPLY
                                                                  : PROVIDER_FAULT_NONE,
                            .error = arena_adopt(arena, text_line_for_terminal(line))};
}

/* The value that has the message and the code. */
static const json_t *unwrap(const json_t *report)
{
    if (json_is_array(report)) /* Gemini */
        report = json_array_get(report, 0);
    return member(report, "error") ? member(report, "error") : report;
}

/* A page's title says what its body does, in fewer words. */
static char *gist_of(const char *body)
{
    const char *title = strcasestr(body, "<title>");
    if (title) {
        title += strlen("<title>");
        return g_strndup(title, strcspn(title, "<"));
    }
    return g_strdup(body[strspn(body, " \t\r\n")] == '<' ? "a web page" : body);
}

static char *message_of(const json_t *error)
{
    if (json_is_string(error))
        return gist_of(json_string_value(error));
    const json_t *message = member(error, member(error, "message") ? "message" : "detail");
    if (!json_is_string(message))
        return json_text(message ? message : error);
    const char *upstream = member_text(member(error, "metadata"), "raw"); /* OpenRouter */
    return g_strconcat(json_string_value(message), *upstream ? ": " : "", upstream, NULL);
}

/* Shortens a message between words, so that redaction never meets half of a secret. */
static const char *shorten(char *message, struct arena *arena)
{
    size_t length = strlen(g_strstrip(message));
    if (length <= MESSAGE_SHOWN_BYTES_MAX) {
        if (length && message[length - 1] == '.')
            message[length - 1] = '\0';
        return length ? message : "no reason given";
    }
    for (length = MESSAGE_SHOWN_BYTES_MAX; length && !strchr(" \n,", message[length]);)
        length--;
    return arena_printf(arena, "%.*s [cut]", (int)length, message);
}

/* A provider's code or stop reason, if it is short enough to be one. */
static const char *quote_word(const char *word, struct arena *arena)
{
    return strlen(word) <= WORD_SHOWN_BYTES_MAX ? arena_printf(arena, "\"%s\"", word)
                                                : "a reason too long to show";
}

static const struct clue *clue_in_code(const struct clue *clue, const json_t *error)
{
    for (; clue->text; clue++)
        if (member_is(error, "code", clue->text) || member_is(error, "type", clue->text))
            return clue;
    return NULL;
}

static const struct clue *clue_in_message(const char *message)
{
    for (const struct clue *clue = phrases; clue->text; clue++)
        if (strcasestr(message, clue->text))
            return clue;
    return NULL;
}

static enum failure_cause cause_of_status(int64_t status)
{
    switch (status) {
    case 401:
        return FAILURE_KEY;
    case 402:
        return FAILURE_MONEY;
    case 403:
        return FAILURE_FORBIDDEN;
    case 404:
    case 405:
    case 410:
    case 501:
        return FAILURE_NOT_FOUND;
    case 408:
    case 409:
        return FAILURE_TRANSIENT;
    case 413:
        return FAILURE_OVERFLOW;
    case 429:
        return FAILURE_RATE;
    default:
        if (status < 400)
            return FAILURE_REDIRECT;
        return status < 500 ? FAILURE_REQUEST : FAILURE_TRANSIENT;
    }
}

/* The code or type that names a block by the provider's policy, or NULL. */
static const char *policy_code(const json_t *error)
{
    const char *words[] = {member_text(error, "code"), member_text(error, "type"),
                           member_text(member(error, "innererror"), "code")}; /* Azure */
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (names_policy_block(words[i]))
            return words[i];
    return NULL;
}

/* OpenAI has a dozen codes for an image that it cannot use, and none of them passes with time. */
static bool blames_the_input(const char *code)
{
    return g_str_has_prefix(code, "invalid_") || strstr(code, "image");
}

static enum failure_cause cause_of(int status, const json_t *error, const char *message)
{
    /* Gateways call their rate limits policies too. */
    if (status != 429 && policy_code(error))
        return FAILURE_FILTERED;
    enum excess excess = excess_in_message(message);
    if (excess == EXCESS_WHOLE_QUOTA)
        return FAILURE_ABOVE_RATE;
    const struct clue *clue = clue_in_code(decisive_codes, error);
    if (clue || (clue = clue_in_message(message)))
        return clue->cause;
    /* Groq reports a rate limit as 413, and a 429 speaks of too many tokens too. */
    if (excess == EXCESS_RATE || (status == 413 && member_is(error, "code", "rate_limit_exceeded")))
        return FAILURE_RATE;
    if (excess == EXCESS_CONTEXT && status != 429)
        return FAILURE_OVERFLOW;
    if (status >= 300)
        return cause_of_status(status);
    int64_t quoted =
        json_integer_value(member(error, member(error, "status_code") ? "status_code" : "code"));
    if (quoted >= 400 && quoted < 600)
        return cause_of_status(quoted);
    if ((clue = clue_in_code(status_codes, error)))
        return clue->cause;
    return blames_the_input(member_text(error, "code")) ? FAILURE_REQUEST : FAILURE_TRANSIENT;
}

static const char *remedy_for(enum failure_cause cause, const struct model *model,
                              struct arena *arena)
{
    const char *variable = model->provider->api_key_env;
    g_autofree char *url = http_url_for_display(model->provider->base_url);
    switch (cause) {
    case FAILURE_TRANSIENT:
    case FAILURE_BAD_REPLY:
        return "try again later";
    case FAILURE_RATE:
        return "try again later, or make fewer calls at once";
    case FAILURE_ABOVE_RATE:
        return "no wait will make room for this request, so lower max_tokens or context_tokens, or "
               "have the account's limit raised";
    case FAILURE_MONEY:
        return "add credit to the account, or raise its spending limit";
    case FAILURE_OVERFLOW:
        return "shorten the input, lower max_tokens, or use a model with a larger context";
    case FAILURE_KEY:
        if (model->provider->api_key_command.count)
            return "check that api_key_command prints a key for this provider";
        if (!variable && model->provider->headers_env.count)
            return "check the values of the variables in headers_env";
        return variable ? arena_printf(arena, "check the key in %s%s", variable,
                                       endpoint_key_flaw(variable))
                        : "name the variable that holds its key in the provider's api_key_env";
    case FAILURE_FORBIDDEN:
        return arena_printf(arena, "check that %s may use the model %s",
                            variable ? variable : "this client", model->name);
    case FAILURE_NOT_FOUND:
        return arena_printf(arena, "check the model's name (%s), base_url (%s) and api (%s)",
                            model->name, url, api_names[model->provider->api]);
    case FAILURE_REDIRECT:
        return arena_printf(arena, "redirects are not followed, so correct base_url (%s)", url);
    case FAILURE_FILTERED:
        return "the provider's policy blocked this, so reword it or use another model";
    case FAILURE_REQUEST:
        return arena_printf(arena, "check the agent's settings against what %s accepts",
                            model->name);
    }
    g_assert_not_reached();
}

static enum attempt_outcome outcome_for(enum failure_cause cause, int status,
                                        struct retry_advice advice)
{
    if (cause == FAILURE_OVERFLOW)
        return ATTEMPT_OVERFLOW;
    if (cause == FAILURE_FILTERED || cause == FAILURE_ABOVE_RATE)
        return ATTEMPT_FAILED;
    bool retries =
        cause == FAILURE_TRANSIENT || cause == FAILURE_BAD_REPLY || cause == FAILURE_RATE;
    if (cause == FAILURE_MONEY) /* OpenRouter's 402 passes if calls in flight hold the credit */
        retries = status == 402 && advice.after_ms > 0;
    else if (advice.should_retry.known)
        retries = advice.should_retry.value;
    return retries ? ATTEMPT_RETRYABLE : ATTEMPT_FAILED;
}

static enum provider_fault fault_for(enum failure_cause cause, enum attempt_outcome outcome)
{
    if (outcome != ATTEMPT_RETRYABLE && cause == FAILURE_MONEY)
        return PROVIDER_FAULT_CREDIT;
    if (outcome != ATTEMPT_RETRYABLE)
        return cause == FAILURE_NOT_FOUND ? PROVIDER_FAULT_NO_MODEL : PROVIDER_FAULT_NONE;
    if (cause == FAILURE_RATE || cause == FAILURE_MONEY)
        return PROVIDER_FAULT_RATE;
    return cause == FAILURE_TRANSIENT ? PROVIDER_FAULT_OUTAGE : PROVIDER_FAULT_REPLY;
}

static enum cause_kind typed_cause(enum failure_cause cause)
{
    switch (cause) {
    case FAILURE_KEY:
        return CAUSE_KEY_REFUSED;
    case FAILURE_MONEY:
        return CAUSE_NO_CREDIT;
    case FAILURE_FORBIDDEN:
    case FAILURE_NOT_FOUND:
        return CAUSE_NO_MODEL;
    case FAILURE_REDIRECT:
        return CAUSE_UNREACHABLE;
    case FAILURE_REQUEST:
    case FAILURE_ABOVE_RATE:
        return CAUSE_BAD_REQUEST;
    case FAILURE_TRANSIENT:
    case FAILURE_RATE:
        return CAUSE_CALL_FAILED;
    default:
        return CAUSE_NONE;
    }
}

static struct attempt with_fault(struct attempt attempt, enum provider_fault fault)
{
    attempt.fault = fault;
    return attempt;
}

struct attempt failure_reported(const struct model *model, int status, const json_t *report,
                                struct retry_advice advice, struct arena *arena)
{
    const json_t *error = unwrap(report);
    size_t i;
    json_t *detail;
    json_array_foreach (member(error, "details"), i, detail) /* Gemini's Retry-After */
        if (!advice.after_ms)
            advice.after_ms = retry_parse_ms(member_text(detail, "retryDelay"), "s", 1000);

    g_autofree char *message = message_of(error);
    enum failure_cause cause = cause_of(status, error, message);
    enum attempt_outcome outcome = outcome_for(cause, status, advice);
    const char *remedy = remedy_for(cause, model, arena);
    if (status == 404 && strcasestr(message, "max price"))
        remedy = "under a budget no host may charge more than the price that troupe holds, so give "
                 "the model a higher one in prices";
    const char *label = status >= 300 ? arena_printf(arena, "HTTP %d", status) : "the reply failed";
    if (cause == FAILURE_FILTERED && policy_code(error))
        label = arena_printf(arena, "%s (%s)", label, quote_word(policy_code(error), arena));
    struct attempt attempt =
        failure(model, outcome, arena, "%s: %s; %s", label, shorten(message, arena), remedy);
    /* AWS answers an expired key with 403. */
    attempt.key_refused = status == 401 || (status == 403 && strcasestr(message, "expired"));
    attempt.cause = typed_cause(cause);
    attempt.retry_after_ms = outcome == ATTEMPT_RETRYABLE ? advice.after_ms : 0;
    return with_fault(attempt, fault_for(cause, outcome));
}

struct attempt failure_of_ending(const struct model *model, enum ending ending, const char *reason,
                                 struct arena *arena)
{
    const char *word = quote_word(reason, arena);
    if (ending == ENDING_UNKNOWN)
        return failure(model, ATTEMPT_FAILED, arena,
                       "the model stopped with %s, which is not known to mean a whole reply; look "
                       "that reason up in the provider's documentation",
                       word);
    enum failure_cause cause = ending == ENDING_CONTEXT ? FAILURE_OVERFLOW : FAILURE_TRANSIENT;
    return failure(model, outcome_for(cause, 0, (struct retry_advice){0}), arena,
                   "the model stopped with %s; %s", word, remedy_for(cause, model, arena));
}

static struct attempt describe_transport(const struct model *model, struct http_result result,
                                         const char *cause, struct arena *arena)
{
    g_autofree char *url = http_url_for_display(model->provider->base_url);
    switch (result.outcome) {
    case HTTP_INVALID:
        return failure(model, ATTEMPT_FAILED, arena, "%s; check base_url and headers_env", cause);
    case HTTP_UNTRUSTED:
        return failure(model, ATTEMPT_FAILED, arena,
                       "cannot trust %s: %s; for a private authority, set SSL_CERT_FILE to its "
                       "certificate",
                       url, cause);
    case HTTP_BROKEN:
        if (!result.sent)
            return with_fault(
                failure(model, ATTEMPT_RETRYABLE, arena,
                        "cannot reach %s: %s; check that the server is running, and base_url "
                        "and any proxy settings",
                        url, cause),
                PROVIDER_FAULT_UNREACHABLE);
        return with_fault(failure(model, ATTEMPT_RETRYABLE, arena,
                                  "lost the connection to %s: %s; try again later", url, cause),
                          PROVIDER_FAULT_OUTAGE);
    case HTTP_STALLED:
        return failure(model, ATTEMPT_RETRYABLE, arena,
                       "%s; if the model is only slow, raise the provider's idle_timeout_s", cause);
    case HTTP_TOO_LARGE:
        return failure(model, ATTEMPT_FAILED, arena, "%s; lower max_tokens", cause);
    case HTTP_EXPIRED:
    case HTTP_ABANDONED:
        return failure(model, ATTEMPT_ABANDONED, arena, "%s", cause);
    case HTTP_COMPLETE:
        break;
    }
    g_assert_not_reached();
}

struct attempt failure_of_transport(const struct model *model, struct http_result result,
                                    const char *cause, struct arena *arena)
{
    struct attempt attempt = describe_transport(model, result, cause, arena);
    if (result.outcome == HTTP_INVALID || result.outcome == HTTP_UNTRUSTED)
        attempt.cause = CAUSE_UNREACHABLE;
    else if (result.outcome == HTTP_BROKEN || result.outcome == HTTP_STALLED)
        attempt.cause = result.sent ? CAUSE_CALL_FAILED : CAUSE_UNREACHABLE;
    return attempt;
}
