/* owner_order.h - what the process that owns a private worker writes to it, over a socket. */
#ifndef COMMON_HOST_OWNER_ORDER_H
#define COMMON_HOST_OWNER_ORDER_H
#include <stdint.h>

#include "common/base/id.h"

/* One of the two is set. */
struct owner_order {
    uint8_t exit_policy; /* an enum exit_policy, for all of its runs and from now on */
    struct id kept_run;  /* goes on once the socket has closed, when the others stop */
};
#endif
