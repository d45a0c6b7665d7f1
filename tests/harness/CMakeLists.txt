# The operator harness. It needs only glibc at run time, so the program can be carried to a machine with a card.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(harness ${sources})
target_link_libraries(harness PRIVATE berth_runtime m)
add_dependencies(harness pretend_driver)

# harness_test(NAME VARIABLES [ARGUMENT...]) is a quick run. The driver that it finds is the pretend one.
function(harness_test name variables)
  add_test(NAME harness_${name} COMMAND harness --quick ${ARGN})
  list(APPEND variables LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/pretend/lib64)
  set_tests_properties(harness_${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${variables}")
endfunction()

harness_test(cpu "BERTH_BACKEND=cpu")
