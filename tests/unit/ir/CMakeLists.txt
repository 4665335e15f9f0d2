tercel_unit_test(ir USES tercel_ir SOURCES base_test.cc graph_test.cc inference_test.cc)
