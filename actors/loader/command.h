/* command.h - the `command` key: a program and its arguments. */
#ifndef ACTORS_LOADER_COMMAND_H
#define ACTORS_LOADER_COMMAND_H
#include "actors/loader/keys.h"

/* struct texts, with the words that are paths made absolute. What it runs becomes protected. */
key_reader read_argv;
#endif
