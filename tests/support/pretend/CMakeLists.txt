# The pretend driver, in BUILD/tests/pretend/{lib64,bin}, and driver 361's libraries in old/.
# Other programs load it, so it takes neither the sanitizers nor any of berth's layers.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # pretend-machine builds this folder alone where the tests have not been built.
  cmake_minimum_required(VERSION 3.16)
  project(pretend C)
  find_package(Threads REQUIRED)
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
  add_compile_options(-O2)
endif()

set(root ${PROJECT_BINARY_DIR}/tests/pretend)
set(version 580.178.04)
set(CMAKE_SKIP_BUILD_RPATH ON)
include_directories(../../../src)
# These define NVIDIA's interfaces, whose prototypes the callers bring.
add_compile_options(-Wno-missing-prototypes)
add_link_options(-Wl,-Bsymbolic)
add_custom_target(pretend_driver ALL)

# pretend_library(TARGET FOLDER FILE SONAME SOURCE...)
function(pretend_library target folder file soname)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file} NO_SONAME ON
                                             LIBRARY_OUTPUT_DIRECTORY ${root}/${folder})
  target_link_options(${target} PRIVATE -Wl,-soname,${soname} -Wl,--no-as-needed -Wl,--no-undefined)
  target_link_libraries(${target} PRIVATE m ${CMAKE_DL_LIBS} Threads::Threads)
  if(folder STREQUAL old)
    target_compile_definitions(${target} PRIVATE PRETEND_OLD_DRIVER)
  endif()
  if(NOT file STREQUAL soname)
    add_custom_command(TARGET ${target} POST_BUILD
                       COMMAND ${CMAKE_COMMAND} -E create_symlink ${file} ${root}/${folder}/${soname})
  endif()
  add_dependencies(pretend_driver ${target})
endfunction()

function(pretend_program target file source)
  add_executable(${target} ${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} RUNTIME_OUTPUT_DIRECTORY ${root}/bin)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(pretend_driver ${target})
endfunction()

# Both releases share the PTX interpreter. It is optimised in every kind of build, and changes the rounding mode.
file(GLOB ptx_sources CONFIGURE_DEPENDS ptx/*.c)
add_library(pretend_ptx OBJECT ${ptx_sources})
set_target_properties(pretend_ptx PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(pretend_ptx PRIVATE -O2 -g1 -frounding-math -ffp-contract=off)

file(GLOB cuda_sources CONFIGURE_DEPENDS cuda*.c)
list(APPEND cuda_sources $<TARGET_OBJECTS:pretend_ptx>)
pretend_library(pretend_cuda lib64 libcuda.so.${version} libcuda.so.1 ${cuda_sources} state.c)
pretend_library(pretend_nvml lib64 libnvidia-ml.so.${version} libnvidia-ml.so.1 nvml.c state.c)
pretend_library(pretend_jit lib64 libnvidia-ptxjitcompiler.so.${version} libnvidia-ptxjitcompiler.so.1 companion.c)
pretend_library(pretend_nvvm lib64 libnvidia-nvvm.so.${version} libnvidia-nvvm.so.4 companion.c)
pretend_library(pretend_nvvm70 lib64 libnvidia-nvvm70.so.4 libnvidia-nvvm70.so.4 companion.c)
pretend_library(pretend_gpucomp lib64 libnvidia-gpucomp.so.${version} libnvidia-gpucomp.so.${version} companion.c)
pretend_program(pretend_smi nvidia-smi smi.c)
pretend_program(pretend_job gpu-job job.c)

# CUPTI is no part of a driver, so a test puts it where it likes.
pretend_library(pretend_cupti cupti libcupti.so.13 libcupti.so.13 cupti.c state.c)
pretend_library(pretend_profiler cupti libprofiler.so libprofiler.so profiler.c)
target_link_libraries(pretend_profiler PRIVATE pretend_cupti)
target_link_options(pretend_profiler PRIVATE -Wl,-z,now -Wl,-z,relro)
pretend_program(pretend_traced_job traced-job traced_job.c)

# An installer gives these their version, as it does the others.
pretend_library(pretend_old_cuda old libcuda.so.${version} libcuda.so.1 ${cuda_sources} state.c)
pretend_library(pretend_old_nvml old libnvidia-ml.so.${version} libnvidia-ml.so.1 nvml.c state.c)
foreach(part fatbinaryloader ptxjitcompiler)
  pretend_library(pretend_old_${part} old libnvidia-${part}.so.${version} libnvidia-${part}.so.${version} companion.c)
endforeach()
target_link_options(pretend_old_cuda PRIVATE ${root}/old/libnvidia-fatbinaryloader.so.${version})
add_dependencies(pretend_old_cuda pretend_old_fatbinaryloader)

pretend_library(pretend_module bin nvidia.ko nvidia.ko module.c)
pretend_library(pretend_clock bin slurm-clock.so slurm-clock.so clock.c)
