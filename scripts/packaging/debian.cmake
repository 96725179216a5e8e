# CPack runs this on the staged files. Debian wants compressed man pages and a copyright file.
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
file(GLOB pages ${share}/man/man*/*)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
configure_file(${share}/doc/troupe/LICENSE ${share}/doc/troupe/copyright COPYONLY)
