/* launcher.h - what troupe-sandbox and its caller agree on.
 *
 *     troupe-sandbox PROCESSES MEMORY_BYTES FILE_BYTES TMP_BYTES TMP_FOLDER
 *                    [DATA_FILE...] -- BUBBLEWRAP [ARGUMENT...]
 *
 * It runs bubblewrap with the descriptors below, holds the command to the four limits, and exits
 * as the command does. Each data file is opened for bubblewrap and then removed. TMP_FOLDER
 * is empty when /tmp is in memory, where the kernel bounds it. */
#ifndef ACTORS_TOOLS_SANDBOX_LAUNCHER_H
#define ACTORS_TOOLS_SANDBOX_LAUNCHER_H
#include <signal.h>

#define LAUNCHER_PROGRAM "troupe-sandbox"

#define LAUNCHER_STATUS_FD 3 /* for --json-status-fd */
#define LAUNCHER_BLOCK_FD 4  /* for --block-fd */
#define LAUNCHER_EMPTY_FD 5
#define LAUNCHER_FIRST_DATA_FD 6

/* bubblewrap exits with 1 when it fails, as any command may. So the launcher tells of a failed
 * start by dying of this signal, which nothing inside the sandbox can imitate. */
#define LAUNCHER_NOT_STARTED_SIGNAL SIGUSR1
#endif
