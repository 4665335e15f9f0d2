if(TERCEL_TOOLS)
  tercel_unit_test(quantize USES tercel_quantize SOURCES numbers_test.cc quantize_test.cc)
  target_compile_definitions(quantize_test PRIVATE DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")
endif()
