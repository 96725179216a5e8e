/* git_script.h - runs git outside the sandbox, on files that a model may have written.
 *
 * A script is bash, and stops at its first failure. Its `git` runs no hook and no monitor. After
 * `use_git_folder FOLDER TOP`, git also leaves the project's repository alone, and takes files as
 * the bytes that they are, with no filter or conversion. */
#ifndef ACTORS_ISOLATION_GIT_SCRIPT_H
#define ACTORS_ISOLATION_GIT_SCRIPT_H
#include "common/protocol/shape.h"

struct git_script {
    const char *text;
    const char *directory;
    struct texts arguments;
    struct bytes input;
    /* It must not stop halfway, so it goes on if this process is killed. */
    bool outlives_caller;
    int keep_fd; /* with outlives_caller: held open until it has ended, or -1 */
};

/* The output, followed by a NUL, is put in the arena. The error is what the script complained of.
 */
int git_script_run(const struct git_script *script, struct bytes *output, struct arena *arena,
                   struct error *err);

/* The strings of an output in which each ends with a NUL. They point into it. */
struct texts git_split_output(struct bytes output, struct arena *arena);
#endif
