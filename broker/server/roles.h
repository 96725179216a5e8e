/* roles.h - who may send what. The role comes from the authenticated key, never from a message. */
#ifndef BROKER_SERVER_ROLES_H
#define BROKER_SERVER_ROLES_H
#include "common/protocol/message.h"

bool role_may_send(enum peer_role role, enum msg_type type);
bool role_may_subscribe(enum peer_role role);
#endif
