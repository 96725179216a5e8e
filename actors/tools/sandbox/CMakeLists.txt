troupe_library(sandbox actors
  SOURCES confine.c mounts.c new_repositories.c path.c placeholders.c policy.c probe.c survey.c
          system.c toolchain.c walk.c workspace.c
  USES child)
