# ThreadSanitizer doesn't follow the one fence, which only matters for a result that is handed to another thread.
target_compile_options(tercel_base PRIVATE $<$<AND:$<CXX_COMPILER_ID:GNU>,$<BOOL:${TERCEL_SANITIZE}>>:-Wno-tsan>)
add_executable(share_models share_models.cc)
target_link_libraries(share_models PRIVATE tercel_api)
set_target_properties(share_models PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
