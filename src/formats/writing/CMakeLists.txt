# The writers are no part of the inference library.
add_library(tercel_writers STATIC
  channels.cc expand_detection.cc expand_elementwise.cc expand_indexing.cc expand_layers.cc expand_windows.cc
  expansions.cc fuse_scaled.cc graph_writer.cc ops.cc raise.cc state.cc weights.cc write.cc)
target_link_libraries(tercel_writers PUBLIC tercel_formats tercel_passes PRIVATE tercel_dep::FlatBuffers tercel_dep::protozero)
target_include_directories(tercel_writers SYSTEM PRIVATE ${generated})
target_compile_options(tercel_writers PRIVATE $<$<CONFIG:Release>:-Os>)
add_dependencies(tercel_writers tercel_schemas)

foreach(format IN ITEMS mnn onnx tflite)
  add_subdirectory(../${format}/writer ${format})
endforeach()
