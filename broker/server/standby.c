#include "broker/server/standby.h"

#include "broker/server/doors.h"

#define RETRY_MS 500

struct store *standby_open_store(const struct home *home, const char *location, int signal_fd,
                                 enum store_fault *fault, struct error *err)
{
    struct error said = {0};
    struct doors *doors = NULL;
    struct store *store;
    while (!(store = store_open(location, fault, err)) && *fault == STORE_FAULT_UNAVAILABLE) {
        error_set(err, "the broker on this host is standing by: %s", err->text);
        if (!g_str_equal(said.text, err->text))
            log_line("%s", err->text);
        said = *err;
        if (!doors && !(doors = doors_open(home, NULL, NULL, err)))
            break;
        if (!doors_turn_away(doors, signal_fd, RETRY_MS, said.text)) {
            *err = (struct error){0};
            break;
        }
    }
    doors_close(doors);
    return store;
}
