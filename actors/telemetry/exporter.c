#include "actors/telemetry/exporter.h"

#include <pthread.h>
#include <signal.h>

#include "actors/telemetry/otlp.h"
#include "common/base/clock.h"
#include "common/base/limits.h"

#define QUEUE_BYTES_MAX (8 * MIB)
#define BATCH_BYTES (256 * KIB)
#define RESPONSE_BYTES_MAX (64 * KIB)
#define RETRY_MS_FIRST 500
#define RETRY_MS_MAX 30000
#define RETRY_AFTER_S_MAX 300
#define LAST_ATTEMPT_MS 2000
/* How soon a request in flight notices that the time for it has been cut short. */
#define POLL_MS 100

struct exporter {
    struct exporter_settings settings;
    GThread *thread;
    GMutex lock; /* over the rest; never held during I/O */
    GCond changed;
    GQueue queue; /* of GBytes */
    size_t queue_bytes;
    struct traces_counts counts;
    int64_t stop_ms; /* when the thread must have given up, or 0 */
};

struct batch {
    GString *body;
    int64_t count;
};

struct response {
    GString *body;
    int64_t retry_after_ms;
};

static GBytes *take_oldest(struct exporter *exporter)
{
    GBytes *span = g_queue_pop_head(&exporter->queue);
    exporter->queue_bytes -= g_bytes_get_size(span);
    return span;
}

/* With the lock held. */
static void pause_for(struct exporter *exporter, int64_t wait_ms, bool until_full)
{
    int64_t deadline_us = g_get_monotonic_time() + wait_ms * G_TIME_SPAN_MILLISECOND;
    while (!exporter->stop_ms && !(until_full && exporter->queue_bytes >= BATCH_BYTES) &&
           g_cond_wait_until(&exporter->changed, &exporter->lock, deadline_us))
        continue;
}

/* Empty only once the exporter is stopping. */
static struct batch next_batch(struct exporter *exporter)
{
    g_autoptr(GString) spans = g_string_new(NULL);
    int64_t count = 0;
    g_mutex_lock(&exporter->lock);
    while (!exporter->stop_ms && !exporter->queue.length)
        g_cond_wait(&exporter->changed, &exporter->lock);
    pause_for(exporter, exporter->settings.delay_ms, true);
    for (; exporter->queue.length && spans->len < BATCH_BYTES; count++) {
        g_autoptr(GBytes) span = take_oldest(exporter);
        g_string_append_len(spans, g_bytes_get_data(span, NULL), (gssize)g_bytes_get_size(span));
    }
    g_mutex_unlock(&exporter->lock);
    return (struct batch){
        count ? otlp_request(exporter->settings.resource_attributes, bytes_of(spans)) : NULL,
        count};
}

static bool on_poll(void *context, int *wait_ms)
{
    struct exporter *exporter = context;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exporter->lock);
    *wait_ms = MIN(*wait_ms, POLL_MS);
    return !exporter->stop_ms || clock_monotonic_ms() < exporter->stop_ms;
}

static void on_head(void *context, const struct http *http, UNUSED int status)
{
    const char *header = http_response_header(http, "Retry-After");
    int64_t seconds = header ? g_ascii_strtoll(header, NULL, 10) : 0;
    ((struct response *)context)->retry_after_ms = CLAMP(seconds, 0, RETRY_AFTER_S_MAX) * 1000;
}

static enum http_reading on_body(void *context, const char *bytes, size_t size)
{
    g_string_append_len(((struct response *)context)->body, bytes, (gssize)size);
    return HTTP_CONTENT;
}

/* How many of the spans were taken, or -1 if it is worth trying again. */
static int64_t post(struct exporter *exporter, struct http *http, struct batch batch,
                    int64_t *retry_after_ms, struct error *err)
{
    const struct exporter_settings *settings = &exporter->settings;
    g_autoptr(GString) body = g_string_new(NULL);
    struct response response = {body};
    struct http_request request = {.method = "POST",
                                   .url = settings->url,
                                   .headers = settings->headers,
                                   .body = bytes_of(batch.body),
                                   .wait_hook = &(struct wait_hook){-1, on_poll, exporter},
                                   .deadline_ms = clock_monotonic_ms() + settings->timeout_ms,
                                   .idle_timeout_ms = settings->timeout_ms,
                                   .response_bytes_max = RESPONSE_BYTES_MAX,
                                   .on_head = on_head,
                                   .on_body = on_body,
                                   .context = &response};
    struct http_result result = http_send(http, &request, err);
    int status = result.status;
    *retry_after_ms = response.retry_after_ms;
    if (!status)
        return result.outcome == HTTP_INVALID ? 0 : -1;
    if (status / 100 == 2) {
        error_set(err, "it rejected some spans");
        return MAX(batch.count - otlp_rejected(bytes_of(body)), 0);
    }
    error_set(err, "it answered HTTP %d", status);
    return status == 429 || (status >= 502 && status <= 504) ? -1 : 0;
}

/* False if the exporter stopped first. A spell of trouble is logged once. */
static bool deliver(struct exporter *exporter, struct http *http, struct batch batch,
                    bool *in_trouble)
{
    for (int64_t retry_ms = RETRY_MS_FIRST;; retry_ms = MIN(retry_ms * 2, RETRY_MS_MAX)) {
        struct error err;
        int64_t retry_after_ms = 0;
        int64_t taken = post(exporter, http, batch, &retry_after_ms, &err);
        if (taken < batch.count && !*in_trouble) {
            g_autofree char *url = http_url_for_display(exporter->settings.url);
            log_line("cannot send traces to %s: %s", url, err.text);
        }
        *in_trouble = taken < batch.count;
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exporter->lock);
        if (taken >= 0) {
            exporter->counts.queued -= batch.count;
            exporter->counts.sent += taken;
            exporter->counts.rejected += batch.count - taken;
            return true;
        }
        if (exporter->stop_ms)
            return false;
        pause_for(exporter, MAX(retry_ms, retry_after_ms), false);
    }
}

static void *send_batches(void *context)
{
    g_autoptr(Http) http = http_create();
    for (bool goes_on = true, in_trouble = false; goes_on;) {
        struct batch batch = next_batch(context);
        g_autoptr(GString) body = batch.body;
        goes_on = body && deliver(context, http, batch, &in_trouble);
    }
    return NULL;
}

struct exporter *exporter_create(const struct exporter_settings *settings, struct error *err)
{
    if (http_global_init(err) < 0)
        return NULL;
    struct exporter *exporter = g_new0(struct exporter, 1);
    exporter->settings = *settings;
    g_mutex_init(&exporter->lock);
    g_cond_init(&exporter->changed);
    /* Signals are for the main thread, whose waits they must interrupt. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    g_autoptr(GError) cause = NULL;
    exporter->thread = g_thread_try_new("traces", send_batches, exporter, &cause);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (exporter->thread)
        return exporter;
    error_set(err, "cannot start the thread that sends traces: %s", cause->message);
    exporter_destroy(exporter);
    return NULL;
}

void exporter_destroy(struct exporter *exporter)
{
    if (!exporter)
        return;
    g_mutex_lock(&exporter->lock);
    exporter->stop_ms = clock_monotonic_ms() + LAST_ATTEMPT_MS;
    g_cond_signal(&exporter->changed);
    g_mutex_unlock(&exporter->lock);
    if (exporter->thread)
        g_thread_join(exporter->thread);
    if (exporter->counts.queued)
        log_line("%" G_GINT64_FORMAT " spans were not sent", exporter->counts.queued);
    g_queue_clear_full(&exporter->queue, (GDestroyNotify)g_bytes_unref);
    g_cond_clear(&exporter->changed);
    g_mutex_clear(&exporter->lock);
    g_free(exporter);
}

void exporter_add(struct exporter *exporter, struct bytes span)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exporter->lock);
    g_queue_push_tail(&exporter->queue, g_bytes_new(span.data, span.size));
    exporter->queue_bytes += span.size;
    exporter->counts.queued++;
    while (exporter->queue_bytes > QUEUE_BYTES_MAX) {
        g_bytes_unref(take_oldest(exporter));
        exporter->counts.queued--;
        exporter->counts.overflowed++;
    }
    if (exporter->queue.length == 1 || exporter->queue_bytes >= BATCH_BYTES)
        g_cond_signal(&exporter->changed);
}

struct traces_counts exporter_count(struct exporter *exporter)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exporter->lock);
    return exporter->counts;
}
