# A toolchain file: builds for aarch64 with Debian's cross compiler, and has ctest run the tests under qemu-user.
# BERTH_AARCH64_LIBRARIES names the folder that `scripts/fetch-components aarch64` filled.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES BERTH_AARCH64_LIBRARIES)
if(NOT IS_DIRECTORY "${BERTH_AARCH64_LIBRARIES}")
  message(FATAL_ERROR "Set BERTH_AARCH64_LIBRARIES to the folder that `scripts/fetch-components aarch64` fills")
endif()
set(CMAKE_FIND_ROOT_PATH ${BERTH_AARCH64_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR} ${BERTH_AARCH64_LIBRARIES}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${BERTH_AARCH64_LIBRARIES})
