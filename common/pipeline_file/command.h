/* command.h - the `command` key: a program and its arguments. */
#ifndef COMMON_PIPELINE_FILE_COMMAND_H
#define COMMON_PIPELINE_FILE_COMMAND_H
#include "common/pipeline_file/keys.h"

/* struct texts, with the words that are paths made absolute. What it runs becomes protected. */
key_reader read_argv;
#endif
