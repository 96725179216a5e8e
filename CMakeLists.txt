cmake_minimum_required(VERSION 3.20)
project(troupe VERSION 0.1.0 LANGUAGES C)

option(TROUPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TROUPE_TESTS "Build the tests" OFF)
option(TROUPE_JITTER "Link the programs with random delays; needs TROUPE_TESTS" OFF)
option(TROUPE_FUZZ "Build the fuzz targets, with libFuzzer and the sanitizers; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE TROUPE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wno-missing-field-initializers
                    -fstack-protector-strong -fno-semantic-interposition -fno-plt)
add_link_options(LINKER:--as-needed)
if(TROUPE_SANITIZE OR TROUPE_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(TROUPE_SANITIZED)
endif()
if(TROUPE_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "TROUPE_FUZZ needs clang; use scripts/fuzz")
  endif()
  # The stack's depth varies with its address, so a seeded run that it guided would not repeat.
  # clang calls a g_autoptr unused if it is kept only for its cleanup.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth
                      -Wno-unused-variable)
endif()

include(GNUInstallDirs)

find_package(PkgConfig REQUIRED)
# These can bring Kerberos's -isystem flag, which CMake moves when it asks pkg-config but not when it
# reads its cache. A second configure would then change the command line, and recompile most files.
foreach(package ZMQ CURL POSTGRES)
  unset(${package}_FOUND CACHE)
endforeach()
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.72)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq libczmq>=4.2)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.87)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(POSTGRES REQUIRED IMPORTED_TARGET libpq>=14)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(MD4C REQUIRED IMPORTED_TARGET md4c)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.74)

# Not through pkg-config: Debian 13's msgpack-c.pc gives a relative path, which CMake refuses.
find_path(MSGPACK_HEADERS msgpack.h REQUIRED)
find_library(MSGPACK_LIBRARY NAMES msgpack-c msgpackc REQUIRED)
add_library(msgpack UNKNOWN IMPORTED)
set_target_properties(msgpack PROPERTIES IMPORTED_LOCATION ${MSGPACK_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${MSGPACK_HEADERS})

include(scripts/targets.cmake)

add_subdirectory(common)
add_subdirectory(broker)
add_subdirectory(actors)
add_subdirectory(scripts/packaging)
if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TROUPE_TESTS OR TROUPE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
