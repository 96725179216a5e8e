/* folder.h - temporary folders that troupe has made. */
#ifndef COMMON_HOST_FOLDER_H
#define COMMON_HOST_FOLDER_H

/* Removes it with all that it holds, as far as that can be done. It follows no link. */
void folder_remove(const char *path);
#endif
