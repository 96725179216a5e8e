/* credential_files.h - which well-known files hold credentials, going by the path. No I/O. */
#ifndef ACTORS_TOOLS_SANDBOX_CREDENTIAL_FILES_H
#define ACTORS_TOOLS_SANDBOX_CREDENTIAL_FILES_H
#include <stdbool.h>

enum credential_file {
    CREDENTIAL_NONE,
    CREDENTIAL_WHOLE,      /* all of it is secret */
    CREDENTIAL_STATE,      /* the same, and a program that found it empty would do harm */
    CREDENTIAL_SETTINGS,   /* builds need its other settings */
    CREDENTIAL_GIT_CONFIG, /* the same, and it can name further files */
    CREDENTIAL_POSSIBLE,   /* harmless files have such names too, so the content decides */
};

enum credential_file credential_file_kind(const char *path);

/* Whether the content of a CREDENTIAL_POSSIBLE file is a private key or a login. */
bool credential_file_has_key(const char *content);

/* Whether a path is among tests or dependencies, where keys are public samples that tests need. */
bool credential_file_is_sample(const char *relative_path);
#endif
