# What is installed beside the programs, and the Debian package of it all.

set(TROUPE_ZSH_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
    CACHE STRING "Where zsh's completion is installed, from the prefix")

# The directory is emptied first, so that a command that is gone leaves no page.
set(reference ${PROJECT_BINARY_DIR}/reference)
add_custom_command(OUTPUT ${reference}/troupe.bash
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${reference}
  COMMAND troupe --write-reference ${reference}
  COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash
          ${reference}/table.bash > ${reference}/troupe.bash
  DEPENDS troupe completion.bash
  COMMENT "Writing the man pages and shell completion")
add_custom_target(reference ALL DEPENDS ${reference}/troupe.bash)
configure_file(troupe-pipeline.5.in troupe-pipeline.5 @ONLY)

install(DIRECTORY ${reference}/man1 TYPE MAN)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/troupe-pipeline.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES ${reference}/troupe.bash RENAME troupe
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${reference}/_troupe DESTINATION ${TROUPE_ZSH_DIR})
install(FILES pipeline.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/troupe)

# Laid out as in the source, so that the pages' links to each other hold.
set(top ${PROJECT_SOURCE_DIR})
install(FILES ${top}/README.md ${top}/CHANGELOG.md ${top}/LICENSE TYPE DOC)
install(DIRECTORY ${top}/docs ${top}/examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${top}/scripts/deploy DESTINATION ${CMAKE_INSTALL_DOCDIR}/scripts)

# systemd does not look in a multiarch directory, so this is not CMAKE_INSTALL_LIBDIR.
install(FILES ${top}/scripts/deploy/troupe-broker.service ${top}/scripts/deploy/troupe-worker.service
        ${top}/scripts/deploy/troupe-serve.service DESTINATION lib/systemd/system)
install(FILES ${top}/scripts/deploy/troupe-resume.service DESTINATION lib/systemd/user)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The troupe authors <troupe@example.invalid>"
    CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "durable pipelines of LLM agents and commands")
set(CPACK_PACKAGE_DESCRIPTION "troupe runs each participant of a pipeline as its own process, and journals
every step, so that a run survives a crash. It has budgets, approvals and a
sandbox for what models run.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# dpkg-shlibdeps adds the libraries.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap (>= 0.8), ca-certificates, diffutils, git, ripgrep, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, postgresql")
include(CPack)
