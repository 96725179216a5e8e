troupe_library(sandbox actors
  SOURCES confine.c credential_files.c credentials.c git_index.c mounts.c new_repositories.c path.c
          placeholders.c policy.c probe.c redact.c resource_limits.c survey.c system.c toolchain.c
          walk.c workspace.c
  USES child)
troupe_program(troupe-sandbox actors SOURCES launcher_main.c usage.c USES PkgConfig::GLIB)
add_dependencies(sandbox troupe-sandbox)
