/* probe.h - tries the sandbox once, to learn whether it works on this machine. */
#ifndef ACTORS_TOOLS_SANDBOX_PROBE_H
#define ACTORS_TOOLS_SANDBOX_PROBE_H
#include "common/base/error.h"

/* Runs a confined command. The error says how to make that possible on this machine. */
int sandbox_probe(const char *guardian, struct error *err);
#endif
