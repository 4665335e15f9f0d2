if(TERCEL_TOOLS)
  tercel_unit_test(train USES tercel_train SOURCES gradients_test.cc train_test.cc)
  target_compile_definitions(train_test PRIVATE DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")
endif()
