/* keeper.h - a thread that attends to a lease while the thread that holds it is in the user's code.
 * Only one of the two uses the lease and its socket at any time. */
#ifndef ACTORS_SDK_C_KEEPER_H
#define ACTORS_SDK_C_KEEPER_H
#include "common/error.h"
#include "common/vigil.h"

struct keeper;

/* The caller has the lease, and must have it again to destroy the keeper. Borrows the vigil. */
struct keeper *keeper_create(const struct vigil *vigil, struct error *err);
void keeper_destroy(struct keeper *keeper);

void keeper_hand_over(struct keeper *keeper);
void keeper_take_back(struct keeper *keeper);
#endif
