/* sandbox_options.h - the `sandbox` key. */
#ifndef ACTORS_LOADER_SANDBOX_OPTIONS_H
#define ACTORS_LOADER_SANDBOX_OPTIONS_H
#include "actors/loader/map_keys.h"

/* Reads a const struct sandbox *. Its row must set reads_null, so that an empty "sandbox:" is an
 * error and not silently no sandbox. */
key_reader read_sandbox;

/* For a command that the author wrote, "off" is the same as having none. */
const struct sandbox *sandbox_of_command(const struct sandbox *sandbox);
#endif
