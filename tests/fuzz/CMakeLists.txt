add_executable(fuzz_targets targets.cc)
target_link_libraries(fuzz_targets PRIVATE tercel_data tercel_writers)
target_link_options(fuzz_targets PRIVATE -fsanitize=fuzzer)
set_target_properties(fuzz_targets PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
