# The toolchain file of `make dist`, for what scripts/fetch-toolchain has laid out in the build folder.
if(NOT BERTH_DIST_FOLDER)
  set(BERTH_DIST_FOLDER ${CMAKE_BINARY_DIR})
endif()
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES BERTH_DIST_FOLDER)
set(CMAKE_C_COMPILER ${BERTH_DIST_FOLDER}/toolchain/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(PKG_CONFIG_EXECUTABLE ${BERTH_DIST_FOLDER}/libraries/bin/pkg-config CACHE FILEPATH "")
set(ENV{PKG_CONFIG_LIBDIR} ${BERTH_DIST_FOLDER}/libraries/lib/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})

# Hardened as distributions do it, and stripped at the link, so that every package holds the same bytes. The tests
# compare the link maps with NOTICE.
set(CMAKE_C_FLAGS "-fstack-protector-strong -D_FORTIFY_SOURCE=2 -Werror=implicit-function-declaration" CACHE STRING "" FORCE)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS "-s -Wl,-z,relro,-z,now,--as-needed,--build-id,-Map=%.map" CACHE STRING "" FORCE)
endforeach()
