#include "common/host/settings.h"

#include <unistd.h>

#define BROKER_TIMEOUT "TROUPE_BROKER_TIMEOUT_S"
#define WORKER_TIMEOUT "TROUPE_WORKER_TIMEOUT_S"
#define TIMEOUT_S_MAX 86400

static int read_seconds(const char *name, int64_t usual_s, int64_t *ms, struct error *err)
{
    const char *text = g_getenv(name);
    gint64 seconds = usual_s;
    if (text && !g_ascii_string_to_signed(text, 10, 1, TIMEOUT_S_MAX, &seconds, NULL))
        return error_set(err, "%s must be a whole number of seconds from 1 to %d", name,
                         TIMEOUT_S_MAX);
    *ms = seconds * 1000;
    return 0;
}

int settings_read(struct settings *settings, struct error *err)
{
    if (read_seconds(BROKER_TIMEOUT, 30, &settings->broker_timeout_ms, err) < 0 ||
        read_seconds(WORKER_TIMEOUT, 45, &settings->worker_timeout_ms, err) < 0)
        return -1;
    if (settings->broker_timeout_ms >= settings->worker_timeout_ms)
        return error_set(err, BROKER_TIMEOUT " must be less than " WORKER_TIMEOUT
                                             ", so that actors stop before others take over");
    const char *slots = g_getenv(SLOTS_VARIABLE);
    settings->private_slots = 0;
    if (slots && !g_ascii_string_to_signed(slots, 10, 1, SLOTS_MAX, &settings->private_slots, NULL))
        return error_set(err, SLOTS_VARIABLE " must be a whole number from 1 to %d", SLOTS_MAX);
    return 0;
}

char **settings_environment(void)
{
    static const char *const names[] = {BROKER_TIMEOUT, WORKER_TIMEOUT,  "LD_LIBRARY_PATH",
                                        "ASAN_OPTIONS", "UBSAN_OPTIONS", "G_SLICE"};
    char **environment = g_new0(char *, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_getenv(names[i]))
            environment = g_environ_setenv(environment, names[i], g_getenv(names[i]), TRUE);
    /* What libpq reads, for a journal in PostgreSQL. */
    for (char **entry = environ; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (parts[0] && parts[1] &&
            (g_str_has_prefix(parts[0], "PG") || g_str_equal(parts[0], "HOME")))
            environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    return environment;
}
