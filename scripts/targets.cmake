# How a folder of source becomes a target.
#
# Includes are written from the top ("common/base/error.h"), but the top is on no include path.
# Each library has a "view" in the build tree, which holds links to that one folder's headers. A
# target gets the views of the libraries that it uses, directly or not, and any other include fails.

# The current folder's *.c, except for a program's entry point: main.c or NAME_main.c.
function(troupe_folder_sources variable)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "[/_]main\\.c$")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Lets the target include the current folder's headers, but not those of its subfolders.
function(troupe_folder_view target scope)
  set(view ${PROJECT_BINARY_DIR}/views/${target})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  file(REMOVE_RECURSE ${view})
  file(MAKE_DIRECTORY ${view}/${folder})
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.h *.def)
  foreach(header IN LISTS headers)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${view}/${header} SYMBOLIC)
  endforeach()
  target_include_directories(${target} ${scope} ${view})
endfunction()

# troupe_library(NAME USES LIBRARY...) makes the current folder a library. It is static, so a
# program gets only the files, and the shared libraries, that it calls.
function(troupe_library name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  troupe_folder_sources(sources)
  if(sources)
    add_library(${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_link_libraries(${name} ${scope} ${ARG_USES})
  troupe_folder_view(${name} ${scope})
endfunction()

# troupe_program(NAME SOURCES FILE... USES LIBRARY...). The programs find each other side by side,
# so they are built and installed in one directory.
function(troupe_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  if(TROUPE_JITTER)
    target_link_libraries(${name} PRIVATE jitter)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${name})
endfunction()
