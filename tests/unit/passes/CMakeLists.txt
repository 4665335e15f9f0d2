tercel_unit_test(passes USES tercel_passes SOURCES
  folding_test.cc optimize_test.cc quantized_test.cc random_graph_test.cc simplify_test.cc sink_transposes_test.cc
  convolutions_test.cc transformer_test.cc)
