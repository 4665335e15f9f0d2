tercel_unit_test(api USES tercel_api tercel_dep::FlatBuffers SOURCES session_test.cc)
# The test writes its models with the reader's own tables.
add_dependencies(api_test tercel_tflite_schema)
target_include_directories(api_test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/formats/tflite/generated)
