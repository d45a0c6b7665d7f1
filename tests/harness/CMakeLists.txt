# The operator harness. It links libberth as a user does, and can be carried to a machine with a card.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(harness ${sources})
target_link_libraries(harness PRIVATE libberth_static)
add_dependencies(harness pretend_driver)

# harness_test(NAME VARIABLES [ARGUMENT...]) is a quick run. The driver that it finds is the pretend one.
function(harness_test name variables)
  add_test(NAME harness_${name} COMMAND harness --quick ${ARGN})
  list(APPEND variables LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/pretend/lib64)
  set_tests_properties(harness_${name} PROPERTIES TIMEOUT ${harness_seconds} ENVIRONMENT "${variables}")
endfunction()

# harness_card_test(SM MULTIPROCESSORS [ARGUMENT...]) runs on a pretend card. Few multiprocessors make small cases take
# the paths of large ones.
function(harness_card_test sm multiprocessors)
  set(driver ${CMAKE_CURRENT_BINARY_DIR}/sm_${sm})
  file(WRITE ${driver}/card0/sm ${sm})
  file(WRITE ${driver}/card0/multiprocessors ${multiprocessors})
  harness_test(sm_${sm} "BERTH_BACKEND=gpu;BERTH_VENDOR_LIBRARIES=off;PRETEND_DRIVER=${driver}" ${ARGN})
endfunction()

harness_test(cpu "BERTH_BACKEND=cpu;BERTH_VENDOR_LIBRARIES=off")
harness_test(cpu_libraries "BERTH_BACKEND=cpu;BERTH_VENDOR_LIBRARIES=on" --seed 1 matmul convolution)
harness_test(cpu_half "BERTH_BACKEND=cpu;BERTH_PRECISION=half" --seed 2 --part 1/2)
harness_card_test(90 132)
harness_card_test(52 2 --seed 3)
