/* argv.h - the `command` key: a program and its arguments. */
#ifndef ACTORS_LOADER_ARGV_H
#define ACTORS_LOADER_ARGV_H
#include "actors/loader/map_keys.h"

/* Reads a struct texts, and makes the words that are paths absolute. The files that the command
 * runs are added to loader->protected. */
key_reader read_argv;
/* The same, except that a word may have placeholders, and then stays a template. */
key_reader read_argv_template;
#endif
