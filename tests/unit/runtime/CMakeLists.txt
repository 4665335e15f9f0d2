tercel_unit_test(runtime USES tercel_runtime SOURCES control_test.cc cpus_test.cc executor_test.cc plan_test.cc workers_test.cc)

# A program of its own, since it replaces the allocator.
tercel_unit_test(allocation USES tercel_api SOURCES allocation_test.cc)
target_compile_definitions(allocation_test PRIVATE DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")
