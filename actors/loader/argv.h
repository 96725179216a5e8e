/* argv.h - the `command` key: a program and its arguments. */
#ifndef ACTORS_LOADER_ARGV_H
#define ACTORS_LOADER_ARGV_H
#include "actors/loader/map_keys.h"

/* struct texts, with the words that are paths made absolute. What it runs becomes protected. */
key_reader read_argv;
#endif
