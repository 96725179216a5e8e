/* redact.h - takes the credentials out of a settings file or a log, and keeps the rest. No I/O. */
#ifndef ACTORS_TOOLS_SANDBOX_REDACT_H
#define ACTORS_TOOLS_SANDBOX_REDACT_H
#include "common/protocol/shape.h"

/* Each returns the text without its credentials, or NULL if it has none. The caller frees it. */

/* Removes the credentials in URLs, and nothing else. */
GString *redact_urls(struct bytes text);

/* For INI, git's configuration, properties, TOML, YAML and XML. Also removes each setting that
 * holds a credential. A setting that refers to a variable, as in token=${TOKEN}, is kept. */
GString *redact_settings(struct bytes text);
#endif
