tercel_unit_test(api USES tercel_api tercel_dep::FlatBuffers SOURCES c_test.cc session_test.cc)
target_compile_definitions(api_test PRIVATE DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")
# The test writes its models with the reader's own tables.
add_dependencies(api_test tercel_tflite_schema)
target_include_directories(api_test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/src/formats/generated)
