# The CPU back end's loops are compiled once for each level of vector instructions, and one is chosen at run time.
# They read neither errno nor the exception flags, and keeping those exact would stop the vectoriser.
set(vector_flags -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(NOT BERTH_SANITIZE)
  list(APPEND vector_flags $<$<NOT:$<CONFIG:Debug>>:-O3>)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
endif()
foreach(level baseline avx2 avx512)
  set_property(SOURCE src/runtime/cpu/vector/${level}.c PROPERTY COMPILE_OPTIONS ${vector_flags} ${${level}_flags})
endforeach()
