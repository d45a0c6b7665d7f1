# One program holds every target: `fuzzer` under libFuzzer, or else `replay`, which runs the stored corpus.
file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
# targets/slurm.c answers in place of SLURM's commands and the shell, so that no input starts a process.
add_link_options(-Wl,--wrap=slurm_run,--wrap=slurm_run_all,--wrap=slurm_ask)
if(BERTH_FUZZ)
  test_program(fuzzer "fuzzer.c;fuzz.c;${sources}" .)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  return()
endif()

test_program(replay "replay.c;fuzz.c;${sources}" .)
# Never linked here, but compiled so that it cannot rot.
add_library(fuzzer_entry OBJECT fuzzer.c)
target_link_libraries(fuzzer_entry PRIVATE berth_common)
file(GLOB folders CONFIGURE_DEPENDS corpus/[a-z]*)
foreach(folder ${folders})
  get_filename_component(name ${folder} NAME)
  add_test(NAME replay_${name} COMMAND replay ${name} ${folder})
  set_tests_properties(replay_${name} PROPERTIES TIMEOUT 300)
endforeach()
