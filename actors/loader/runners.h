/* runners.h - confines build and test runners by default. They run the workspace's code, so in a
 * pipeline whose models can write there, they run what a model wrote. */
#ifndef ACTORS_LOADER_RUNNERS_H
#define ACTORS_LOADER_RUNNERS_H
#include "actors/loader/loader.h"

/* Whether the command line starts a known runner. */
bool starts_runner(struct texts argv);

/* For the outermost loader, once every file is read: they all work in one workspace. */
void runners_confine(struct loader *loader);
#endif
