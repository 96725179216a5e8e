#include "broker/server/roles.h"

enum {
    WORKERS = 1 << PEER_WORKER,
    OPERATORS = 1 << PEER_OPERATOR,
    APPROVERS = OPERATORS | 1 << PEER_APPROVER,
    OBSERVERS = APPROVERS | 1 << PEER_OBSERVER,
};

/* What is not here, such as `stop` and the keys, is for the broker's own host alone. */
static const unsigned senders[MSG_TYPE_COUNT] = {
    [MSG_SHOW] = OBSERVERS,
    [MSG_RECALL] = OBSERVERS,
    [MSG_LIST] = OBSERVERS,
    [MSG_HISTORY] = OBSERVERS,
    [MSG_STATUS] = OBSERVERS,
    [MSG_APPROVALS] = OBSERVERS,
    [MSG_BUDGET_SHOW] = OBSERVERS,

    [MSG_PING] = OBSERVERS | WORKERS,

    [MSG_ANSWER] = APPROVERS,

    [MSG_SUBMIT] = OPERATORS,
    [MSG_RESUME] = OPERATORS,
    [MSG_PROMPT] = OPERATORS,
    [MSG_INTERRUPT] = OPERATORS,
    [MSG_CANCEL] = OPERATORS,
    [MSG_CLEAR] = OPERATORS,
    [MSG_CLOSE] = OPERATORS,
    [MSG_BUDGET_SET] = OPERATORS,
    [MSG_BUDGET_RESET] = OPERATORS,
    [MSG_PRUNE] = OPERATORS,

    [MSG_HEARTBEAT] = WORKERS,
    [MSG_FAREWELL] = WORKERS,
    [MSG_EXITED] = WORKERS,
    [MSG_HELLO] = WORKERS,
    [MSG_FETCH] = WORKERS,
    [MSG_REPORT] = WORKERS,
    [MSG_INSPECT] = WORKERS,
    [MSG_PROGRESS] = WORKERS,
    [MSG_DELTA] = WORKERS,
};

bool role_may_send(enum peer_role role, enum msg_type type)
{
    return role == PEER_OWNER || senders[type] & 1U << role;
}

bool role_may_subscribe(enum peer_role role)
{
    return role_may_send(role, MSG_HISTORY);
}
