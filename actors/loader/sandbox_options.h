/* sandbox_options.h - the `sandbox` key. */
#ifndef ACTORS_LOADER_SANDBOX_OPTIONS_H
#define ACTORS_LOADER_SANDBOX_OPTIONS_H
#include "actors/loader/map_keys.h"

/* const struct sandbox *. Give it a null too: "sandbox:" must not quietly mean none. */
key_reader read_sandbox;

/* For a command that the author wrote, "off" is the same as having none. */
const struct sandbox *sandbox_of_command(const struct sandbox *sandbox);
#endif
