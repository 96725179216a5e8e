/* result_media.h - the images and PDFs in the result of tools/call. No I/O. */
#ifndef ACTORS_TOOLS_MCP_RESULT_MEDIA_H
#define ACTORS_TOOLS_MCP_RESULT_MEDIA_H
#include "common/base/loose_json.h"
#include "common/media/media.h"

/* Takes them out of the result, and leaves in the place of each a text block that names it or says
 * what is wrong with it. Other binary content stays. The files are put in the arena. */
struct media_file_list result_take_media(json_t *result, struct arena *arena);
#endif
