# find_package(berth) gives berth::berth, the shared library, and berth::static.
if(NOT TARGET berth::berth)
  # Found through a link, as /lib is to /usr/lib, the header is not beside it.
  get_filename_component(_berth_prefix "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
  get_filename_component(_berth_prefix "${_berth_prefix}/../../../.." ABSOLUTE)
  add_library(berth::berth SHARED IMPORTED)
  set_target_properties(berth::berth PROPERTIES IMPORTED_LOCATION "${_berth_prefix}/lib/libberth.so"
                                                INTERFACE_INCLUDE_DIRECTORIES "${_berth_prefix}/include")
  add_library(berth::static STATIC IMPORTED)
  set_target_properties(berth::static PROPERTIES IMPORTED_LOCATION "${_berth_prefix}/lib/libberth.a"
                                                 INTERFACE_INCLUDE_DIRECTORIES "${_berth_prefix}/include"
                                                 INTERFACE_LINK_LIBRARIES "m;dl;pthread")
  unset(_berth_prefix)
endif()
