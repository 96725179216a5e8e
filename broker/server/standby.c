#include "broker/server/standby.h"

#include "broker/server/listeners.h"

#define RETRY_MS 500

struct store *standby_open_store(const struct home *home, const char *location, int signal_fd,
                                 enum store_fault *fault, struct error *err)
{
    struct error logged = {0};
    struct listeners *listeners = NULL;
    struct store *store;
    while (!(store = store_open(location, fault, err)) && *fault == STORE_FAULT_UNAVAILABLE) {
        error_set(err, "the broker on this host is standing by: %s", err->text);
        if (!g_str_equal(logged.text, err->text))
            log_line("%s", err->text);
        logged = *err;
        if (!listeners && !(listeners = listeners_open(home, NULL, NULL, err)))
            break;
        if (!listeners_refuse_all(listeners, signal_fd, RETRY_MS, logged.text)) {
            *err = (struct error){0};
            break;
        }
    }
    listeners_close(listeners);
    return store;
}
