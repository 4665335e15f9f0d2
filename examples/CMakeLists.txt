add_executable(digits digits/classify.cc)
target_link_libraries(digits PRIVATE tercel::tercel)
set_target_properties(digits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

# The tests build it against an installation. This is for the linter.
add_executable(run_from_cxx EXCLUDE_FROM_ALL installed/run.cc)
target_link_libraries(run_from_cxx PRIVATE tercel::tercel)
