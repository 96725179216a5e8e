#include "actors/net/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "actors/net/read_pacing.h"
#include "common/base/clock.h"

/* How long the end of a response may lag behind HTTP_ENOUGH before the connection is given up. */
#define LINGER_MS 250
#define POLL_MS_MAX 60000
/* Half of the most that curl reads at a time. */
#define TRICKLE_BYTES_MAX (CURL_MAX_WRITE_SIZE / 2)
#define CONNECTIONS_MAX 8L
#define LOOPBACK_NETWORK 127

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

/* The request in progress. */
struct transfer {
    const struct http_request *request;
    struct http_result result;
    int64_t quiet_deadline_ms;
    size_t received_bytes;
    bool has_enough;
    struct read_pacing pacing;
    int64_t next_read_ms; /* the end of a pause */
};

struct http {
    CURLM *multi;
    CURL *easy;
    GArray *sockets; /* of int: those that curl has open */
    char *url;       /* the last that was valid, which `easy` is set up for; or NULL */
    CURLU *parsed_url;
    char curl_error[CURL_ERROR_SIZE];
    struct transfer transfer;
};

int http_global_init(struct error *err)
{
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return error_set_errno(err, "cannot ignore SIGPIPE");
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    return code ? error_set(err, "cannot start libcurl: %s", curl_easy_strerror(code)) : 0;
}

static curl_socket_t on_open_socket(void *context, UNUSED curlsocktype purpose,
                                    struct curl_sockaddr *address)
{
    struct http *http = context;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd >= 0)
        g_array_append_val(http->sockets, fd);
    return fd;
}

static int on_close_socket(void *context, curl_socket_t fd)
{
    struct http *http = context;
    for (guint i = 0; i < http->sockets->len; i++)
        if (g_array_index(http->sockets, int, i) == fd)
            g_array_remove_index_fast(http->sockets, i);
    return close(fd);
}

/* A server that closes an idle connection often sends a few last bytes, as TLS does. curl 7.88
 * takes those for a sign that the connection is alive. We send each request only once, so they are
 * read away to let curl see that it is closed. */
static void expose_closed_connections(const struct http *http)
{
    char unread[4096];
    for (guint i = 0; i < http->sockets->len; i++) {
        struct pollfd peer = {.fd = g_array_index(http->sockets, int, i), .events = POLLRDHUP};
        if (poll(&peer, 1, 0) == 1)
            while (recv(peer.fd, unread, sizeof unread, MSG_DONTWAIT) > 0)
                continue;
    }
}

/* curl sends a request again when a reused connection dies before it answers. The server may have
 * acted on the first, so that decision is the caller's. */
static int on_ready_to_send(void *context, UNUSED char *remote_ip, UNUSED char *local_ip,
                            UNUSED int remote_port, UNUSED int local_port)
{
    struct http *http = context;
    if (http->transfer.result.sent)
        return CURL_PREREQFUNC_ABORT;
    http->transfer.result.sent = true;
    http->transfer.quiet_deadline_ms =
        clock_monotonic_ms() + http->transfer.request->idle_timeout_ms;
    return CURL_PREREQFUNC_OK;
}

static size_t on_header_line(const char *line, UNUSED size_t one, size_t size, void *context)
{
    struct http *http = context;
    struct transfer *transfer = &http->transfer;
    bool ends_head = size > 0 && (line[0] == '\r' || line[0] == '\n');
    if (!ends_head || transfer->result.status)
        return size;
    long status = 0;
    curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200)
        return size;
    transfer->result.status = (int)status;
    transfer->pacing = (struct read_pacing){cpu_queueing_read, clock_monotonic_ms()};
    if (transfer->request->on_head)
        transfer->request->on_head(transfer->request->context, http, (int)status);
    return size;
}

static size_t on_body_bytes(const char *bytes, UNUSED size_t one, size_t size, void *context)
{
    struct transfer *transfer = &((struct http *)context)->transfer;
    const struct http_request *request = transfer->request;
    transfer->received_bytes += size;
    if (transfer->received_bytes > request->response_bytes_max)
        return CURL_WRITEFUNC_ERROR;
    enum http_reading reading = request->on_body(request->context, bytes, size);
    if (reading != HTTP_FILLER && !transfer->has_enough) {
        transfer->has_enough = reading == HTTP_ENOUGH;
        transfer->quiet_deadline_ms =
            clock_monotonic_ms() + (transfer->has_enough ? LINGER_MS : request->idle_timeout_ms);
    }
    return size;
}

static const char *nonempty_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Parsing the system's bundle takes about 30 ms. Its directory has the same certificates, and only
 * the one that is needed is read. Where there is no directory, curl caches the parsed bundle. */
static void choose_authorities(CURL *easy)
{
    const char *bundle = nonempty_variable("CURL_CA_BUNDLE");
    const char *directory = bundle ? NULL : nonempty_variable("SSL_CERT_DIR");
    if (!bundle)
        bundle = nonempty_variable("SSL_CERT_FILE");
    char *system_directory = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAPATH, &system_directory);
    if (directory)
        curl_easy_setopt(easy, CURLOPT_CAPATH, directory);
    if (bundle || (system_directory && !directory))
        curl_easy_setopt(easy, CURLOPT_CAINFO, bundle);
}

struct http *http_create(void)
{
    struct http *http = g_new0(struct http, 1);
    http->sockets = g_array_new(FALSE, FALSE, sizeof(int));
    http->multi = curl_multi_init();
    CURL *easy = http->easy = curl_easy_init();
    if (!http->multi || !easy)
        g_error("libcurl is out of memory");
    curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, CONNECTIONS_MAX);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "troupe/" TROUPE_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* never wait for an abandoned DNS lookup */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, http->curl_error);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, http);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, http);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_ready_to_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, http);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header_line);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, http);
    choose_authorities(easy);
    return http;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->easy);
    curl_multi_cleanup(http->multi);
    curl_url_cleanup(http->parsed_url);
    g_free(http->url);
    g_array_unref(http->sockets);
    g_free(http);
}

static bool is_loopback(CURLU *url)
{
    char *host = NULL;
    if (curl_url_get(url, CURLUPART_HOST, &host, 0))
        return false;
    g_autofree char *name = g_ascii_strdown(host, -1);
    curl_free(host);
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return ntohl(address.s_addr) >> 24 == LOOPBACK_NETWORK || address.s_addr == INADDR_ANY;
    return g_str_equal(name, "[::1]") || g_str_equal(name, "localhost") ||
           g_str_has_suffix(name, ".localhost");
}

bool http_is_header_value(const char *value)
{
    for (; *value; value++)
        if (g_ascii_iscntrl(*value))
            return false;
    return true;
}

static bool is_token(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr("-!#$%&'*+.^_`|~", *at))
            return false;
    return *name;
}

static int check_headers(struct http_header_list headers, struct error *err)
{
    EACH (header, headers) {
        if (!is_token(header->name))
            return error_set(err, "a header's name has a character that HTTP does not allow");
        if (!http_is_header_value(header->value))
            return error_set(err, "the header %s has a control character", header->name);
    }
    return 0;
}

static struct curl_slist *header_lines(struct http_header_list headers)
{
    /* Otherwise curl waits for permission to send a large body. */
    struct curl_slist *lines = curl_slist_append(NULL, "Expect:");
    EACH (header, headers) {
        g_autofree char *line =
            g_strconcat(header->name, *header->value ? ": " : ";", header->value, NULL);
        lines = curl_slist_append(lines, line);
    }
    return lines;
}

static enum http_outcome outcome_of(const struct http *http, CURLcode code, struct error *err)
{
    long cause = 0;
    switch (code) {
    case CURLE_OK:
        return HTTP_COMPLETE;
    case CURLE_WRITE_ERROR:
        error_set(err, "the response is longer than %zu bytes",
                  http->transfer.request->response_bytes_max);
        return HTTP_TOO_LARGE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        error_set(err, "%s", http->curl_error);
        return HTTP_UNTRUSTED;
    case CURLE_ABORTED_BY_CALLBACK:
        error_set(err, "the server closed the connection without answering");
        return HTTP_BROKEN;
    case CURLE_COULDNT_CONNECT:
        curl_easy_getinfo(http->easy, CURLINFO_OS_ERRNO, &cause);
        error_set(err, "%s", cause ? g_strerror((int)cause) : curl_easy_strerror(code));
        return HTTP_BROKEN;
    default:
        /* curl's detailed message can quote a proxy's password. */
        curl_easy_getinfo(http->easy, CURLINFO_HTTP_CONNECTCODE, &cause);
        if (cause >= 300)
            error_set(err, "the proxy answered HTTP %ld", cause);
        else
            error_set(err, "%s", curl_easy_strerror(code));
        return HTTP_BROKEN;
    }
}

/* Waits for the server or for `hook_fd`, and then reads and writes what it can. */
static CURLMcode advance(struct http *http, int hook_fd, int wait_ms)
{
    struct transfer *transfer = &http->transfer;
    struct curl_waitfd hook = {.fd = hook_fd, .events = CURL_WAIT_POLLIN};
    int pause_ms = clock_until_ms(transfer->next_read_ms, wait_ms);
    if (pause_ms > 0 && poll(&(struct pollfd){hook_fd, POLLIN}, 1, pause_ms) != 0)
        wait_ms = pause_ms;
    int64_t listened_ms = clock_monotonic_ms();
    size_t bytes_before = transfer->received_bytes;
    int running = 0;
    CURLMcode code = CURLM_OK;
    if (wait_ms > pause_ms)
        code = curl_multi_poll(http->multi, &hook, hook_fd >= 0, wait_ms - pause_ms, NULL);
    if (code || (code = curl_multi_perform(http->multi, &running)) || !running)
        return code;
    /* A pause would slow a body that comes in bulk, and save nothing on one that comes seldom. */
    size_t bytes = transfer->received_bytes - bytes_before;
    int64_t now_ms = clock_monotonic_ms();
    bool is_trickle = bytes > 0 && bytes < TRICKLE_BYTES_MAX && !transfer->has_enough;
    pause_ms = is_trickle ? read_pacing_pause_ms(&transfer->pacing, now_ms) : 0;
    transfer->next_read_ms = now_ms - listened_ms < READ_PAUSE_MS_MAX ? now_ms + pause_ms : 0;
    return CURLM_OK;
}

static enum http_outcome drive(struct http *http, struct error *err)
{
    const struct transfer *transfer = &http->transfer;
    const struct http_request *request = transfer->request;
    for (int wait_ms = 0;;) {
        if (!wait_hook_poll(request->wait_hook, &wait_ms)) {
            error_set(err, "the request was abandoned");
            return HTTP_ABANDONED;
        }
        if (clock_monotonic_ms() >= request->deadline_ms) {
            error_set(err, "the time allowed ran out");
            return HTTP_EXPIRED;
        }
        CURLMcode code = advance(http, wait_hook_fd(request->wait_hook), wait_ms);
        if (code) {
            error_set(err, "%s", curl_multi_strerror(code));
            return HTTP_BROKEN;
        }
        int count = 0;
        const CURLMsg *done = curl_multi_info_read(http->multi, &count);
        if (done)
            return outcome_of(http, done->data.result, err);
        if (clock_monotonic_ms() >= transfer->quiet_deadline_ms) {
            error_set(err, "nothing came for %g s", (double)request->idle_timeout_ms / 1000);
            return HTTP_STALLED;
        }
        wait_ms =
            clock_until_ms(MIN(request->deadline_ms, transfer->quiet_deadline_ms), POLL_MS_MAX);
    }
}

static void set_method(CURL *easy, const struct http_request *request)
{
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data);
    if (!request->body.data)
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
}

/* False if it is not valid. An actor mostly calls one address, so that is parsed once. */
static bool set_url(struct http *http, const char *text)
{
    if (g_strcmp0(http->url, text) == 0)
        return true;
    g_autoptr(CURLU) url = curl_url();
    const char *scheme = g_uri_peek_scheme(text);
    if (!scheme || !(g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) ||
        curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return false;
    /* curl reads the parsed URL only while it has none as text, and keeps that of the last. */
    curl_easy_setopt(http->easy, CURLOPT_URL, NULL);
    curl_easy_setopt(http->easy, CURLOPT_CURLU, url);
    curl_easy_setopt(http->easy, CURLOPT_PROXY, is_loopback(url) ? "" : NULL);
    curl_url_cleanup(http->parsed_url);
    http->parsed_url = g_steal_pointer(&url);
    g_free(http->url);
    http->url = g_strdup(text);
    return true;
}

struct http_result http_send(struct http *http, const struct http_request *request,
                             struct error *err)
{
    if (!set_url(http, request->url)) {
        error_set(err, "the address is not a valid http or https URL");
        return (struct http_result){.outcome = HTTP_INVALID};
    }
    if (check_headers(request->headers, err) < 0)
        return (struct http_result){.outcome = HTTP_INVALID};

    struct curl_slist *headers = header_lines(request->headers);
    curl_easy_setopt(http->easy, CURLOPT_HTTPHEADER, headers);
    set_method(http->easy, request);
    expose_closed_connections(http);

    http->transfer = (struct transfer){.request = request, .quiet_deadline_ms = INT64_MAX};
    curl_multi_add_handle(http->multi, http->easy);
    enum http_outcome outcome = drive(http, err);
    curl_multi_remove_handle(http->multi, http->easy);
    curl_slist_free_all(headers);
    http->transfer.result.outcome = http->transfer.has_enough ? HTTP_COMPLETE : outcome;
    return http->transfer.result;
}

const char *http_response_header(const struct http *http, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(http->easy, name, 0, CURLH_HEADER, -1, &header) ? NULL : header->value;
}

char *http_url_for_display(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !g_uri_get_host(uri))
        return g_strdup("its address");
    return g_uri_to_string_partial(uri,
                                   G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
}

int64_t http_parse_date_ms(const char *date)
{
    time_t seconds = curl_getdate(date, NULL);
    return seconds < 0 || seconds > INT64_MAX / 1000 ? -1 : (int64_t)seconds * 1000;
}
