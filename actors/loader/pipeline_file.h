/* pipeline_file.h - reads the file that a user wrote into the pipeline that is submitted. */
#ifndef ACTORS_LOADER_PIPELINE_FILE_H
#define ACTORS_LOADER_PIPELINE_FILE_H
#include "actors/loader/pipeline_options.h"

/* The result is in the arena. On failure, err is one line: "FILE:LINE: cause; remedy". */
const struct pipeline *pipeline_file_load(const char *path, const struct pipeline_options *options,
                                          struct arena *arena, struct error *err);
#endif
