/* request_fields.h - the `request` key: fields of the user's own for each request to a model. */
#ifndef ACTORS_LOADER_REQUEST_FIELDS_H
#define ACTORS_LOADER_REQUEST_FIELDS_H
#include "actors/loader/map_keys.h"

/* const char *: a JSON object. Refuses a field that troupe sets itself, or that could make a call
 * cost more than its hold. */
key_reader read_request;
#endif
