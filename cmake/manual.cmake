# The man pages and the completions. `make reference` writes the pages into share/, since a cross build cannot ask its
# own command for the tables. The command holds the completions too, for `berth completion`.
foreach(shell bash zsh fish)
  set(script ${PROJECT_SOURCE_DIR}/share/completions/berth.${shell})
  add_custom_command(
    OUTPUT completions/${shell}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${script} -DNAME=completion_for_${shell} -DOUTPUT=completions/${shell}.c -P
            ${PROJECT_SOURCE_DIR}/cmake/embed-bytes.cmake
    DEPENDS ${script} cmake/embed-bytes.cmake
    VERBATIM)
  target_sources(berth PRIVATE ${PROJECT_BINARY_DIR}/completions/${shell}.c)
endforeach()

set(BERTH_ZSH_COMPLETIONS zsh/site-functions CACHE STRING "Under share/; Debian's zsh reads zsh/vendor-completions")

# install_manual(SHARE_FOLDER [OPTION OF INSTALL...])
function(install_manual share)
  install(DIRECTORY share/man DESTINATION ${share} ${ARGN})
  install(FILES share/completions/berth.bash DESTINATION ${share}/bash-completion/completions RENAME berth ${ARGN})
  install(FILES share/completions/berth.zsh DESTINATION ${share}/${BERTH_ZSH_COMPLETIONS} RENAME _berth ${ARGN})
  install(FILES share/completions/berth.fish DESTINATION ${share}/fish/vendor_completions.d ${ARGN})
endfunction()

install_manual(share)

# A page of one line for each call, so that `man berth_matmul` finds libberth(3).
file(READ include/berth.h header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/berth.h)
string(REGEX MATCHALL "berth_[a-z0-9_]+\\(" calls "${header}")
list(TRANSFORM calls REPLACE "\\($" ".3")
list(REMOVE_DUPLICATES calls)
list(REMOVE_ITEM calls berth_shape_from.3) # only BERTH_SHAPE calls it
file(WRITE "${PROJECT_BINARY_DIR}/call.3" ".so man3/libberth.3\n")
foreach(page IN LISTS calls)
  install(FILES "${PROJECT_BINARY_DIR}/call.3" DESTINATION share/man/man3 RENAME ${page})
endforeach()

# man looks beside each folder on PATH, so an active environment brings its pages.
if(SKBUILD_DATA_DIR)
  install_manual(${SKBUILD_DATA_DIR}/share COMPONENT python EXCLUDE_FROM_ALL)
endif()
