tercel_layer(quantize USES data tools writers SOURCES
  calibration.cc layer_errors.cc layers.cc probe.cc quantize.cc quantizer.cc ranges.cc rewrite.cc scheme.cc search.cc
  weights.cc)
