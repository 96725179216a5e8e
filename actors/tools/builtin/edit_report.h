/* edit_report.h - the lines that edit_file shows, so that a model need not read the file again.
 * Texts have LF for CRLF. No I/O. */
#ifndef ACTORS_TOOLS_BUILTIN_EDIT_REPORT_H
#define ACTORS_TOOLS_BUILTIN_EDIT_REPORT_H
#include "actors/runtime/child/secrets.h"

/* The numbered lines of `edited` in and around the `size` bytes at each of the offsets (size_t). */
void report_changes(GString *out, const GString *edited, const GArray *offsets, size_t size,
                    const struct secrets *secrets);

/* The numbered lines that are most like `old_text`, if any are. */
void report_nearest(GString *out, const GString *text, const GString *old_text,
                    const struct secrets *secrets);

/* The numbers of the lines on which `old_text` starts, as a list for a sentence. */
void report_occurrences(GString *out, const GString *text, const GString *old_text);
#endif
