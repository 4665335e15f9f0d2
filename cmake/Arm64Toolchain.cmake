# Cross-compiles for 64-bit Arm Linux with Debian's tools, and runs the tests under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# `make test-arm64` unpacks the libraries here. The header-only ones and flatc are the host's.
set(arm64_root ${CMAKE_BINARY_DIR}/libraries)
set(arm64_library_path ${arm64_root}/usr/lib/aarch64-linux-gnu:${arm64_root}/lib/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH ${arm64_root})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${arm64_library_path})

# This CPU has the dot product, but neither SVE nor pointer authentication, which are slow to emulate.
set(CMAKE_CROSSCOMPILING_EMULATOR
  qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${arm64_library_path})
