cmake_minimum_required(VERSION 3.16)
project(berth VERSION 0.1.0 LANGUAGES C)

option(BERTH_WERROR "Treat warnings as errors" OFF)
option(BERTH_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(BERTH_SANITIZE_THREADS "Build with the thread sanitizer" OFF)
option(BERTH_FUZZ "Build for libFuzzer, with the sanitizers; needs Clang" OFF)
option(BERTH_TESTS "Build the unit tests and the pretend driver" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 BERTH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -Wno-format-truncation)
if(BERTH_WERROR)
  add_compile_options(-Werror)
endif()
if(BERTH_SANITIZE OR BERTH_FUZZ)
  set(BERTH_SANITIZE_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
elseif(BERTH_SANITIZE_THREADS)
  set(BERTH_SANITIZE_FLAGS -fsanitize=thread -O1 -g1)
endif()
if(BERTH_FUZZ)
  list(APPEND BERTH_SANITIZE_FLAGS -fsanitize=fuzzer-no-link -O1 -Wno-unknown-warning-option)
endif()

# `make` has installed what is missing by now, but pip comes straight here.
function(berth_lacks what)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup --list build ERROR_VARIABLE advice)
  message(FATAL_ERROR "berth cannot be built without ${what}.\n${advice}")
endfunction()

find_package(PkgConfig)
if(NOT PKG_CONFIG_FOUND)
  berth_lacks(pkg-config)
endif()
find_package(Threads REQUIRED)

# What every target of ours is built with. The pretend driver goes without, since other programs load it.
add_library(berth_common INTERFACE)
target_include_directories(berth_common INTERFACE src include)
target_compile_options(berth_common INTERFACE ${BERTH_SANITIZE_FLAGS})
target_link_options(berth_common INTERFACE ${BERTH_SANITIZE_FLAGS})

# berth_layer(NAME [DEPENDENCY...]) makes the static library berth_NAME from every source under src/NAME.
function(berth_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  add_library(berth_${name} STATIC ${sources})
  target_link_libraries(berth_${name} PUBLIC berth_common ${ARGN})
endfunction()

# berth_dependency(TARGET MODULE) finds a library through pkg-config, and prefers its static form: the command must
# need nothing but glibc.
function(berth_dependency target module)
  pkg_check_modules(${target} ${module})
  if(NOT ${target}_FOUND)
    berth_lacks("the development files of ${module}")
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${target}_INCLUDE_DIRS})
  foreach(library IN LISTS ${target}_LIBRARIES)
    find_library(BERTH_LIBRARY_${library} NAMES lib${library}.a ${library} HINTS ${${target}_LIBRARY_DIRS})
    target_link_libraries(${target} INTERFACE ${BERTH_LIBRARY_${library}})
  endforeach()
endfunction()

berth_dependency(uses_inih inih)
berth_dependency(uses_jansson jansson)
berth_layer(base uses_inih uses_jansson)
berth_layer(dynlib berth_base ${CMAKE_DL_LIBS})
berth_layer(compat berth_base)
file(GLOB tables CONFIGURE_DEPENDS data/*.tsv)
list(FILTER tables EXCLUDE REGEX "/sources\\.tsv$")
foreach(table IN LISTS tables)
  get_filename_component(name ${table} NAME_WE)
  add_custom_command(
    OUTPUT tables/${name}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${table} -DOUTPUT=tables/${name}.c -P ${PROJECT_SOURCE_DIR}/cmake/embed-table.cmake
    DEPENDS ${table} cmake/embed-table.cmake
    VERBATIM)
  target_sources(berth_compat PRIVATE ${PROJECT_BINARY_DIR}/tables/${name}.c)
endforeach()
include(cmake/cpu.cmake)
include(cmake/runtime.cmake)
include(cmake/command.cmake)
include(cmake/library.cmake)
include(cmake/programs.cmake)
include(cmake/python.cmake)

if(BERTH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
