/* id.h - the random ids of runs, clients, workers and actors. */
#ifndef COMMON_BASE_ID_H
#define COMMON_BASE_ID_H
#include <stdbool.h>
#include <stdint.h>

#define ID_LENGTH 16

struct id {
    char text[ID_LENGTH + 1]; /* lower-case hexadecimal */
};

struct id id_from_bits(uint64_t bits);
struct id id_random(void);
bool id_is_valid(const char *text);
#endif
