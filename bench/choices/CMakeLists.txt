add_executable(bench_choices cases.cc contest.cc main.cc)
target_link_libraries(bench_choices PRIVATE tercel_runtime fmt::fmt)
set_target_properties(bench_choices PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
