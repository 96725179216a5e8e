/* code_arguments.h - finds the words of a command that are run, and not read as data: a program's
 * name, also after a wrapper such as env, and the text that a shell or an interpreter is given.
 * Where it cannot tell, it takes a word for code. */
#ifndef ACTORS_LOADER_CODE_ARGUMENTS_H
#define ACTORS_LOADER_CODE_ARGUMENTS_H
#include "common/protocol/shape.h"

struct code_arguments {
    /* The first word with a placeholder that would be run, or -1. */
    ssize_t culprit;
    const char *runner; /* the program that would run it, or NULL if it is the first word */
    /* The index of the first word that is never an option, or 0 if there is none. */
    size_t operands_from;
};

/* The words are templates. */
struct code_arguments code_arguments_find(struct texts words);
#endif
