# libberth as users get it, in BUILD/lib, and all that `make install` ships. Both forms show only the names in berth.h.

# One object with the inner names made local, so that they cannot clash with a program's.
add_custom_command(
  OUTPUT libberth.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o libberth.o -Wl,--whole-archive $<TARGET_FILE:berth_runtime>
          -Wl,--no-whole-archive $<TARGET_FILE:berth_dynlib> $<TARGET_FILE:berth_base>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden libberth.o
  DEPENDS berth_runtime berth_dynlib berth_base
  VERBATIM)
add_custom_target(libberth_object DEPENDS libberth.o)

add_library(libberth SHARED ${PROJECT_BINARY_DIR}/libberth.o)
target_link_libraries(libberth PRIVATE berth_common Threads::Threads m ${CMAKE_DL_LIBS})
# A copy, so that no link option holds the checkout's path: a comma or a $ in it would not reach the linker.
configure_file(cmake/libberth.map libberth.map COPYONLY)
# Its fork handlers and its threads' variables must outlast a dlclose.
target_link_options(libberth PRIVATE -Wl,--version-script=libberth.map -Wl,-z,nodelete
                    -Wl,--as-needed -Wl,--no-undefined)
set_target_properties(libberth PROPERTIES OUTPUT_NAME berth LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION 0
                                          LIBRARY_OUTPUT_DIRECTORY lib
                                          LINK_DEPENDS ${PROJECT_BINARY_DIR}/libberth.map)

add_library(libberth_static STATIC ${PROJECT_BINARY_DIR}/libberth.o)
target_include_directories(libberth_static INTERFACE include)
target_link_libraries(libberth_static INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})
target_compile_options(libberth_static INTERFACE ${BERTH_SANITIZE_FLAGS})
target_link_options(libberth_static INTERFACE ${BERTH_SANITIZE_FLAGS})
set_target_properties(libberth_static PROPERTIES OUTPUT_NAME berth LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY lib)
add_dependencies(libberth libberth_object)
add_dependencies(libberth_static libberth_object)

# The packages find the prefix from their own place, so an installed tree can be moved.
include(CMakePackageConfigHelpers)
configure_file(cmake/berth.pc.in berth.pc @ONLY)
write_basic_package_version_file(berth-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS berth libberth libberth_static RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(FILES include/berth.h DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/berth.pc DESTINATION lib/pkgconfig)
install(FILES cmake/berth-config.cmake ${PROJECT_BINARY_DIR}/berth-config-version.cmake DESTINATION lib/cmake/berth)
install(FILES README.md LICENSE NOTICE data/sources.tsv DESTINATION share/doc/berth)
install(DIRECTORY docs examples licenses DESTINATION share/doc/berth)
install(FILES data/README.md DESTINATION share/doc/berth/data)
