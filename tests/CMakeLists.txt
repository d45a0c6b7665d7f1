# The pretend driver, the unit tests (ctest) and the small programs that the other tests drive.
# An emulator takes many times as long.
if(CMAKE_CROSSCOMPILING)
  set(slowness 10)
  add_compile_definitions(UNDER_EMULATOR)
else()
  set(slowness 1)
endif()
math(EXPR unit_seconds "300 * ${slowness}")
math(EXPR harness_seconds "600 * ${slowness}")

add_subdirectory(support/pretend)
add_subdirectory(harness)

get_directory_property(targets DIRECTORY ${PROJECT_SOURCE_DIR} BUILDSYSTEM_TARGETS)
foreach(target ${targets})
  get_target_property(type ${target} TYPE)
  if(target MATCHES "^berth_" AND type STREQUAL STATIC_LIBRARY)
    list(APPEND layers ${target})
  endif()
endforeach()

function(test_program name source folder)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${layers} m)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
endfunction()

file(GLOB tools CONFIGURE_DEPENDS support/tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  test_program(${name} ${source} tools)
endforeach()

add_subdirectory(fuzz)

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  test_program(${name} ${source} unit)
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA)
  add_dependencies(${name} pretend_driver)
  add_test(NAME ${name} COMMAND ${name})
  # A unit test that opens the driver gets the pretend one, on a machine with a real card too.
  set_tests_properties(${name} PROPERTIES TIMEOUT ${unit_seconds}
                                          ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/pretend/lib64)
endforeach()
# An old driver has no events for a whole context, so streams are ordered in another way.
add_test(NAME test_library_frameworks_old_driver COMMAND test_library_frameworks)
set_tests_properties(test_library_frameworks_old_driver PROPERTIES TIMEOUT ${unit_seconds}
                                                       ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/pretend/old)
target_compile_definitions(test_kernel_names PRIVATE KNOWN_NAMES="${CMAKE_CURRENT_SOURCE_DIR}/unit/kernel-names.tsv")
if(CMAKE_CROSSCOMPILING)
  # qemu 7 keeps a record of each page that was ever mapped, which here would fill all memory.
  set_property(TEST test_driver_failures APPEND PROPERTY ENVIRONMENT QEMU_RESERVED_VA=32G)
endif()
