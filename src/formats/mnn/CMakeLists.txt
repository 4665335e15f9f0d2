tercel_schema(mnn general layers model quantized tensors)

target_sources(tercel_formats PRIVATE
  constants.cc
  context.cc
  file.cc
  graph.cc
  layout.cc
  lowering.cc
  reader.cc
  reading.cc
  ops/arrays.cc
  ops/cell_loops.cc
  ops/control.cc
  ops/recurrent.cc
  ops/regions.cc
  ops/elementwise.cc
  ops/normalize.cc
  ops/reduce.cc
  weights.cc
  ops/linear.cc
  ops/pool.cc
  ops/resize.cc
  ops/signal.cc
  ops/shape.cc
  ops/movement.cc
  ops/indexing.cc
  ops/detection.cc
  int8_tensors.cc
  ops/int8.cc
  ops/quantized.cc
  ops/ranged.cc
  ops/sources.cc
  ops/strings.cc
)
