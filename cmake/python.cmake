# The Python package. BUILD/python/berth can be imported as it is, and the component `python` is what a wheel holds
# beside the sources.
set(package ${PROJECT_BINARY_DIR}/python/berth)
add_custom_target(python_package ALL)

function(copy_into_package source place)
  add_custom_command(
    OUTPUT ${package}/${place}
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${place}
    DEPENDS ${source} ${ARGN}
    VERBATIM)
  target_sources(python_package PRIVATE ${package}/${place})
endfunction()

# berth_python_file(FILE|TARGET PLACE) puts something that the build makes at berth/PLACE, in both.
function(berth_python_file source place)
  get_filename_component(folder ${place} DIRECTORY)
  if(TARGET ${source})
    copy_into_package($<TARGET_FILE:${source}> ${place} ${source})
    set(kind PROGRAMS)
  else()
    copy_into_package(${source} ${place})
    set(kind FILES)
  endif()
  install(${kind} ${package}/${place} DESTINATION berth/${folder} COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/berth python/berth/*.py
     python/berth/*.pyi python/berth/py.typed)
foreach(source IN LISTS sources)
  copy_into_package(${PROJECT_SOURCE_DIR}/python/berth/${source} ${source})
endforeach()

berth_python_file(berth bin/berth)
berth_python_file(libberth lib/libberth.so.0)
# The interpreter provides the few Python functions that this calls.
file(GLOB sources CONFIGURE_DEPENDS src/python/*.c)
add_library(python_binding MODULE ${sources})
target_link_libraries(python_binding PRIVATE libberth berth_dynlib Threads::Threads)
target_link_options(python_binding PRIVATE -Wl,-z,nodelete -Wl,--as-needed)
set_target_properties(python_binding PROPERTIES OUTPUT_NAME berth-python BUILD_WITH_INSTALL_RPATH ON
                                                INSTALL_RPATH "$ORIGIN")
berth_python_file(python_binding lib/libberth-python.so)
berth_python_file(${PROJECT_SOURCE_DIR}/include/berth.h include/berth.h)
berth_python_file(${PROJECT_BINARY_DIR}/berth.pc lib/pkgconfig/berth.pc)
# A wheel cannot hold a link, so -lberth finds a linker script.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/libberth.ld CONTENT "INPUT(libberth.so.0)\n")
berth_python_file(${PROJECT_BINARY_DIR}/libberth.ld lib/libberth.so)

# Without the sanitizers, since any Python must be able to load it. Only an RPATH comes before LD_LIBRARY_PATH.
add_library(opener MODULE python/opener.c)
target_link_libraries(opener PRIVATE ${CMAKE_DL_LIBS})
target_link_options(opener PRIVATE -Wl,--disable-new-dtags)
set_target_properties(opener PROPERTIES BUILD_RPATH $ORIGIN/links)
berth_python_file(opener lib/libberth-opener.so)

# The executable itself goes on PATH, where a Python script would cost each call the interpreter's start.
if(SKBUILD_SCRIPTS_DIR)
  install(PROGRAMS ${package}/bin/berth DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
