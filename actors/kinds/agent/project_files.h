/* project_files.h - what a project says to coding agents: AGENTS.md files, and skills. Each
 * function appends a section of a system prompt, or nothing. It may hold bytes that are not UTF-8.
 */
#ifndef ACTORS_KINDS_AGENT_PROJECT_FILES_H
#define ACTORS_KINDS_AGENT_PROJECT_FILES_H
#include "actors/tools/sandbox/scan.h"

/* The AGENTS.md of each folder from `top` down to the workspace. */
void project_instructions_add(GString *text, struct scan *scan, const char *top);

/* The name, description and path of each skill in the workspace's .agents/skills. */
void project_skills_add(GString *text, struct scan *scan);
#endif
