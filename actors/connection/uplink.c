#include "actors/connection/uplink.h"

#include <stdlib.h>

#include "common/transport/address.h"

bool uplink_is_to_fleet(void)
{
    const char *broker = g_getenv(BROKER_VARIABLE);
    return broker && *broker;
}

static int read_key_file(struct uplink *uplink, struct error *err)
{
    const char *path = g_getenv(KEY_VARIABLE);
    if (!path || !*path)
        return error_set(err, "a broker on TCP needs a key: give --key FILE, made by `troupe keys "
                              "add` on the broker's host");
    if (!(uplink->key_path = realpath(path, NULL)))
        return error_set_errno(err, "the key file %s", path);
    return curve_read_key_file(path, &uplink->keys, err);
}

static int read_addresses(struct uplink *uplink, const char *text, struct error *err)
{
    g_auto(GStrv) addresses = g_strsplit(text, ",", -1);
    uplink->addresses = g_strdup(text);
    uplink->requests = g_new0(char *, g_strv_length(addresses) + 1);
    uplink->events = g_new0(char *, g_strv_length(addresses) + 1);
    for (size_t i = 0; addresses[i]; i++)
        if (!(uplink->requests[i] = address_endpoint(g_strstrip(addresses[i]), false, err)) ||
            !(uplink->events[i] = address_endpoint(addresses[i], true, err)))
            return -1;
    return 0;
}

struct uplink *uplink_open(const char *home_path, struct error *err)
{
    g_autoptr(Uplink) uplink = g_new0(struct uplink, 1);
    const char *broker = g_getenv(BROKER_VARIABLE);
    uplink->to_fleet = uplink_is_to_fleet();
    if (uplink->to_fleet && !g_str_equal(broker, BROKER_LOCAL) &&
        (read_addresses(uplink, broker, err) < 0 || read_key_file(uplink, err) < 0))
        return NULL;
    return (uplink->home = home_open(home_path, err)) ? g_steal_pointer(&uplink) : NULL;
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    home_close(uplink->home);
    g_free(uplink->addresses);
    g_strfreev(uplink->requests);
    g_strfreev(uplink->events);
    g_free(uplink->key_path);
    g_free(uplink);
}

struct socket *uplink_connect(const struct uplink *uplink, enum socket_kind kind, const char *id,
                              struct error *err)
{
    bool for_events = kind == SOCKET_SUBSCRIBER;
    if (uplink->addresses)
        return socket_open_secure(kind,
                                  (const char **)(for_events ? uplink->events : uplink->requests),
                                  id, &uplink->keys, err);
    g_autofree char *endpoint =
        home_endpoint(uplink->home, for_events ? HOME_EVENTS_SOCKET : HOME_BROKER_SOCKET);
    return socket_open(kind, endpoint, id, err);
}
