/* state_files.h - notices when a file that the broker has open is deleted, moved or replaced.
 * The broker would otherwise go on writing a journal, and listening on sockets, that nobody can
 * find. */
#ifndef BROKER_SERVER_STATE_FILES_H
#define BROKER_SERVER_STATE_FILES_H
#include "common/host/home.h"

struct state_files;

/* Remembers the files as they are now. Borrows the home. Free it with g_free. */
struct state_files *state_files_note(const struct home *home);
int state_files_check(const struct state_files *files, struct error *err);
#endif
