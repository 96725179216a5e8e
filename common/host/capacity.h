/* capacity.h - how much this host lets a worker do at once. */
#ifndef COMMON_HOST_CAPACITY_H
#define COMMON_HOST_CAPACITY_H
#include <stdint.h>

/* The slots that the limits on memory and on processes leave room for, counting those of this
 * process's control groups. */
int64_t capacity_slots(void);
#endif
