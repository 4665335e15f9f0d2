add_executable(digits digits/classify.cc)
target_link_libraries(digits PRIVATE tercel::tercel)
set_target_properties(digits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
