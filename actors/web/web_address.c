#include "actors/web/web_address.h"

#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "actors/client/web_access.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

/* Of a URL that is only a scheme, a host and perhaps a port; otherwise NULL. */
static GUri *parse_origin(const char *scheme, const char *text)
{
    g_autofree char *url = g_strconcat(scheme, text, NULL);
    g_autoptr(GUri) uri = g_str_is_ascii(url) ? g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL) : NULL;
    if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) || g_uri_get_userinfo(uri) ||
        strlen(g_uri_get_path(uri)) > 1 || g_uri_get_query(uri) || g_uri_get_fragment(uri))
        return NULL;
    return g_steal_pointer(&uri);
}

/* As a browser writes it. */
static char *origin_of(const char *scheme, const char *host, int port)
{
    g_autofree char *lower = g_ascii_strdown(host, -1);
    bool is_implied = port == (g_str_equal(scheme, "https") ? HTTPS_PORT : HTTP_PORT);
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, lower, is_implied ? -1 : port, "", NULL,
                      NULL);
}

int web_address_parse(struct web_address *web_address, const char *address, const char *public_url,
                      struct error *err)
{
    g_autoptr(GUri) own = parse_origin("http://", address);
    if (!own || g_uri_get_port(own) < 0)
        return error_set(err, "--listen takes HOST:PORT, such as " WEB_ADDRESS_DEFAULT);
    *web_address = (struct web_address){g_strdup(g_uri_get_host(own)), g_uri_get_port(own)};
    if (!public_url)
        return 0;
    g_autoptr(GUri) public = parse_origin("", public_url);
    if (!public ||
        !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(public)))
        return error_set(err, "--public-url takes a URL with no path, such as "
                              "https://troupe.example.com");
    web_address->public_host = g_strdup(g_uri_get_host(public));
    web_address->url =
        origin_of(g_uri_get_scheme(public), web_address->public_host, g_uri_get_port(public));
    return 0;
}

void web_address_clear(struct web_address *web_address)
{
    g_free(web_address->host);
    g_free(web_address->public_host);
    g_free(web_address->url);
}

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 ||
        (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

static void learn_address(struct web_address *web_address, int fd)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    web_address->port = (int)g_ascii_strtoll(port, NULL, 10);
    web_address->is_loopback = g_str_has_prefix(host, "127.") || g_str_equal(host, "::1");
    bool is_any = g_str_equal(host, "0.0.0.0") || g_str_equal(host, "::");
    if (!web_address->url)
        web_address->url =
            origin_of("http", is_any ? "localhost" : web_address->host, web_address->port);
}

int web_address_listen(struct web_address *web_address, struct error *err)
{
    g_autofree char *port = g_strdup_printf("%d", web_address->port);
    struct addrinfo *found;
    int cause = getaddrinfo(web_address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                            &found);
    if (cause)
        return error_set(err, "cannot listen on %s: %s", web_address->host, gai_strerror(cause));
    int fd = listen_at(found);
    if (fd < 0)
        error_set_errno(err, "cannot listen on port %s of %s", port, web_address->host);
    else
        learn_address(web_address, fd);
    freeaddrinfo(found);
    return fd;
}

bool web_address_has_host(const struct web_address *web_address, const char *host_header)
{
    g_autoptr(GUri) uri = parse_origin("http://", host_header);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    return host &&
           (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, "localhost") == 0 ||
            g_ascii_strcasecmp(host, web_address->host) == 0 ||
            (web_address->public_host && g_ascii_strcasecmp(host, web_address->public_host) == 0));
}

bool web_address_has_origin(const struct web_address *web_address, const char *host_header,
                            const char *origin)
{
    if (web_address->public_host && g_str_equal(origin, web_address->url))
        return true;
    /* A page served without TLS is not the one behind a proxy that has it. */
    g_autoptr(GUri) uri = parse_origin("http://", host_header);
    if (!uri || (web_address->public_host && g_str_has_prefix(web_address->url, "https:") &&
                 g_ascii_strcasecmp(g_uri_get_host(uri), web_address->public_host) == 0))
        return false;
    g_autofree char *own = origin_of("http", g_uri_get_host(uri), g_uri_get_port(uri));
    return g_str_equal(origin, own);
}
