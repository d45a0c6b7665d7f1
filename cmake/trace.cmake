# The library that `run --stats` injects, and its bytes inside the command. Other programs load it, so it takes neither
# the sanitizers nor a whole layer, and needs only glibc.
file(GLOB sources CONFIGURE_DEPENDS src/trace/*.c)
add_library(injected MODULE ${sources} src/base/error.c src/dynlib/cuda.c src/dynlib/cupti.c src/dynlib/dynlib.c
            src/dynlib/search.c)
target_include_directories(injected PRIVATE src)
# Without a PLT, its call of _exit could come back to it through the program's.
target_compile_options(injected PRIVATE -fno-sanitize=all -fplt -ffunction-sections)
target_link_libraries(injected PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
configure_file(cmake/trace.map trace.map COPYONLY)
target_link_options(injected PRIVATE -fno-sanitize=all -s -Wl,--version-script=trace.map
                    -Wl,-z,nodelete -Wl,-z,now -Wl,--gc-sections -Wl,--no-undefined)
set_target_properties(injected PROPERTIES OUTPUT_NAME berth-trace LIBRARY_OUTPUT_DIRECTORY trace
                                          LINK_DEPENDS ${PROJECT_BINARY_DIR}/trace.map)

add_custom_command(
  OUTPUT trace/injected_library.c
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:injected> -DNAME=injected_library -DOUTPUT=trace/injected_library.c -P
          ${PROJECT_SOURCE_DIR}/cmake/embed-bytes.cmake
  DEPENDS injected cmake/embed-bytes.cmake
  VERBATIM)
target_sources(berth_stats PRIVATE src/trace/record.c ${PROJECT_BINARY_DIR}/trace/injected_library.c)
