add_executable(tercel_cli
  bench.cc compile.cc compiled_folder.cc convert.cc diff.cc inputs.cc inspect.cc main.cc manifest.cc print.cc
  progress.cc quantize.cc recognize.cc run.cc shapes.cc train.cc)
target_link_libraries(tercel_cli PRIVATE
  tercel_halide tercel_quantize tercel_tools tercel_train CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  ${CMAKE_DL_LIBS})
# A wheel goes to other machines.
set_source_files_properties(compile.cc PROPERTIES
  COMPILE_DEFINITIONS TERCEL_BUILD_PYTHON="$<$<NOT:$<BOOL:${SKBUILD}>>:${Python_EXECUTABLE}>")
set_target_properties(tercel_cli PROPERTIES OUTPUT_NAME tercel RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Parsing arguments takes no time, but optimising the parser would be the longest step of the build.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)

# For scripts that take the command as one path.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/tercel-emulated
       CONTENT "#!/bin/sh\nexec '${emulator}' '$<TARGET_FILE:tercel_cli>' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
