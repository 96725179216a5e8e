#include "actors/telemetry/traces.h"

#include <string.h>

#include "actors/telemetry/exporter.h"
#include "actors/telemetry/otlp.h"

#define TIMEOUT_MS_DEFAULT 10000
#define DELAY_MS_DEFAULT 5000
#define SETTING_MS_MAX 3600000
/* Every turn follows some wait for an actor. Shorter ones would only be clutter. */
#define WAIT_MS_MIN 1000

struct traces {
    struct arena *arena; /* holds the settings */
    struct spans *spans;
    struct exporter *exporter; /* NULL when traces are off */
    bool with_content, is_recalling;
};

/* To OpenTelemetry, an empty variable is one that is not set. */
static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

static bool variable_is(const char *name, const char *word)
{
    return variable(name) && g_ascii_strcasecmp(variable(name), word) == 0;
}

/* The name of the variable for traces if that is set, or else of the one for all signals. */
static const char *exporter_variable(const char *suffix, struct arena *arena)
{
    const char *own = arena_printf(arena, "OTEL_EXPORTER_OTLP_TRACES_%s", suffix);
    return variable(own) ? own : arena_printf(arena, "OTEL_EXPORTER_OTLP_%s", suffix);
}

static int read_ms(const char *name, int64_t *ms, struct error *err)
{
    if (variable(name) &&
        !g_ascii_string_to_signed(variable(name), 10, 1, SETTING_MS_MAX, ms, NULL))
        return error_set(err, "%s must be a number of milliseconds, from 1 to %d", name,
                         SETTING_MS_MAX);
    return 0;
}

/* Appends a struct http_header for each item of "a=1,b=2". A value can be a secret, so no error
 * quotes one. */
static int read_pairs(const char *name, GArray *pairs, struct arena *arena, struct error *err)
{
    g_auto(GStrv) items = g_strsplit(variable(name) ? variable(name) : "", ",", -1);
    for (char **item = items; *item; item++) {
        if (!*g_strstrip(*item))
            continue;
        char *equals = strchr(*item, '=');
        char *value = equals ? g_uri_unescape_string(g_strchug(equals + 1), NULL) : NULL;
        if (value)
            arena_adopt(arena, value);
        if (!value || equals == *item || !g_utf8_validate(*item, -1, NULL) ||
            !g_utf8_validate(value, -1, NULL) || !http_is_header_value(value))
            return error_set(err, "%s must be NAME=VALUE,... with percent-encoded values", name);
        *equals = '\0';
        struct http_header pair = {arena_text(arena, g_strchomp(*item)), value};
        g_array_append_val(pairs, pair);
    }
    return 0;
}

static int read_headers(struct exporter_settings *settings, struct arena *arena, struct error *err)
{
    g_autoptr(GArray) headers = g_array_new(FALSE, FALSE, sizeof(struct http_header));
    g_array_append_vals(headers, &(struct http_header){"Content-Type", "application/x-protobuf"},
                        1);
    if (read_pairs(exporter_variable("HEADERS", arena), headers, arena, err) < 0)
        return -1;
    size_t count = headers->len;
    settings->headers =
        (struct http_header_list){arena_adopt(arena, g_array_steal(headers, NULL)), count};
    return 0;
}

static int read_resource(struct exporter_settings *settings, struct arena *arena, struct error *err)
{
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(struct http_header));
    if (read_pairs("OTEL_RESOURCE_ATTRIBUTES", pairs, arena, err) < 0)
        return -1;
    g_autoptr(GString) attributes = g_string_new(NULL);
    const char *service = "troupe";
    for (guint i = 0; i < pairs->len; i++) {
        const struct http_header *pair = &g_array_index(pairs, struct http_header, i);
        if (g_str_equal(pair->name, "service.name"))
            service = pair->value;
        else
            otlp_add_resource_attribute(attributes, pair->name, pair->value);
    }
    const char *named = variable("OTEL_SERVICE_NAME");
    g_autofree char *valid = g_utf8_make_valid(named ? named : service, -1);
    otlp_add_resource_attribute(attributes, "service.name", valid);
    settings->resource_attributes =
        (struct bytes){arena_bytes(arena, attributes->str, attributes->len), attributes->len};
    return 0;
}

static int read_url(const char *name, struct exporter_settings *settings, struct arena *arena,
                    struct error *err)
{
    const char *url = variable(name);
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri && g_uri_get_host(uri) ? g_uri_get_scheme(uri) : "";
    if (!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https"))
        return error_set(err, "%s must be an http or https URL", name);
    const char *path = g_str_has_suffix(url, "/") ? "v1/traces" : "/v1/traces";
    settings->url = arena_printf(arena, "%s%s", url, strstr(name, "TRACES") ? "" : path);
    const char *protocol = exporter_variable("PROTOCOL", arena);
    if (variable(protocol) && !variable_is(protocol, "http/protobuf"))
        return error_set(err, "%s can only be http/protobuf, which collectors take on port 4318",
                         protocol);
    return 0;
}

static void on_span(void *context, const struct span *span)
{
    struct traces *traces = context;
    if (traces->is_recalling ||
        (span->kind == SPAN_WAIT && span->end_ms - span->start_ms < WAIT_MS_MIN))
        return;
    g_autoptr(GString) encoded = g_string_new(NULL);
    otlp_add_span(encoded, span, traces->with_content);
    exporter_add(traces->exporter, bytes_of(encoded));
}

struct traces *traces_create(struct error *err)
{
    static const char capture[] = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
    g_autoptr(Traces) traces = g_new0(struct traces, 1);
    struct arena *arena = traces->arena = arena_create();
    const char *endpoint = exporter_variable("ENDPOINT", arena);
    if (!variable(endpoint) || variable_is("OTEL_SDK_DISABLED", "true") ||
        variable_is("OTEL_TRACES_EXPORTER", "none"))
        return g_steal_pointer(&traces);
    struct exporter_settings settings = {.timeout_ms = TIMEOUT_MS_DEFAULT,
                                         .delay_ms = DELAY_MS_DEFAULT};
    if (read_url(endpoint, &settings, arena, err) < 0 || read_headers(&settings, arena, err) < 0 ||
        read_resource(&settings, arena, err) < 0 ||
        read_ms(exporter_variable("TIMEOUT", arena), &settings.timeout_ms, err) < 0 ||
        read_ms("OTEL_BSP_SCHEDULE_DELAY", &settings.delay_ms, err) < 0)
        return NULL;
    traces->with_content = variable_is(capture, "true") || variable_is(capture, "span_only") ||
                           variable_is(capture, "span_and_event");
    traces->spans =
        spans_create(traces->with_content ? OTLP_CONTENT_BYTES_MAX : 0, on_span, traces);
    traces->exporter = exporter_create(&settings, err);
    return traces->exporter ? g_steal_pointer(&traces) : NULL;
}

void traces_destroy(struct traces *traces)
{
    if (!traces)
        return;
    exporter_destroy(traces->exporter);
    spans_destroy(traces->spans);
    arena_destroy(traces->arena);
    g_free(traces);
}

bool traces_are_on(const struct traces *traces)
{
    return traces->exporter != NULL;
}

void traces_feed(struct traces *traces, const struct record *record)
{
    if (traces_are_on(traces))
        spans_feed(traces->spans, record);
}

void traces_recall(struct traces *traces, const struct record *record)
{
    traces->is_recalling = true;
    traces_feed(traces, record);
    traces->is_recalling = false;
}

struct traces_counts traces_count(struct traces *traces)
{
    if (!traces_are_on(traces))
        return (struct traces_counts){0};
    struct traces_counts counts = exporter_count(traces->exporter);
    counts.forgotten = spans_forgotten(traces->spans);
    return counts;
}
