tercel_layer(base SOURCES
  buffer.cc bytes.cc dtype.cc fixed_point.cc limits.cc mapping.cc process.cc rescale.cc shape.cc strided.cc tensor.cc
  text.cc)

tercel_layer(ir USES base SOURCES
  builder.cc call.cc compose.cc constant.cc graph.cc interpreter.cc nested.cc op.cc printer.cc tracking.cc type.cc
  value.cc
  ops/binary.cc ops/bitcast.cc ops/control.cc ops/cumulative.cc ops/detection.cc ops/determinant.cc ops/expect.cc
  ops/fft.cc ops/fixed_layer_norm.cc ops/fixed_reduce.cc ops/fixed_softmax.cc ops/gather.cc ops/integer_bilinear.cc
  ops/layer_norm.cc ops/linear.cc ops/movement.cc ops/nonzero.cc ops/normalize.cc ops/pool.cc ops/quantized.cc
  ops/random.cc ops/ranged.cc ops/recurrent.cc ops/reduce.cc ops/region_pool.cc ops/resize.cc ops/scatter.cc
  ops/shape.cc ops/suppression.cc ops/top_k.cc ops/unary.cc ops/unique.cc ops/window.cc)

tercel_layer(passes USES ir SOURCES
  activations.cc axis_order.cc dense_layers.cc fold_affine.cc fold_padding.cc gelu.cc keep_integers.cc layer_norm.cc
  merge_siblings.cc open_batch.cc optimize.cc regroup_conv.cc reordered.cc rewriter.cc simplify.cc sink_transposes.cc
  subgraphs.cc tables.cc untranspose_conv.cc wanted_orders.cc)

target_compile_options(tercel_passes PRIVATE $<$<CONFIG:Release>:-Os>)
add_subdirectory(formats)
add_subdirectory(kernels)
tercel_layer(plan USES ir SOURCES arena.cc attention.cc concats.cc groups.cc stages.cc)
add_subdirectory(runtime)

tercel_layer(api USES formats runtime SOURCES c.cc diagnostics.cc inputs.cc model.cc resized.cc seeded.cc session.cc)
target_compile_definitions(tercel_api PRIVATE TERCEL_VERSION="${PROJECT_VERSION}")

# The library has to stay small, and no run spends its time in these.
set_source_files_properties(
  api/c.cc api/diagnostics.cc api/model.cc api/resized.cc api/seeded.cc ir/compose.cc ir/nested.cc ir/printer.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# Above the inference library, for the command, the Python module and tercel::tools.
if(TERCEL_TOOLS)
  tercel_layer(zip USES base SOURCES archive.cc)
  target_link_libraries(tercel_zip PRIVATE tercel_dep::libzip)
  tercel_layer(files USES zip SOURCES npy.cc npz.cc output_file.cc process.cc)
  add_subdirectory(vision)
  add_subdirectory(tools)
  add_subdirectory(data)
  add_subdirectory(quantize)
  add_subdirectory(train)
endif()
if(TERCEL_CLI)
  add_subdirectory(halide)
endif()

# What a project links that has Tercel as a subdirectory: the public headers, and no others.
add_library(tercel INTERFACE)
add_library(tercel::tercel ALIAS tercel)
target_include_directories(tercel INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(tercel INTERFACE cxx_std_20)
target_link_libraries(tercel INTERFACE $<LINK_ONLY:tercel_api>)

# What is installed.
add_library(tercel_shared SHARED $<TARGET_OBJECTS:tercel_api>)
target_link_libraries(tercel_shared PRIVATE tercel_formats tercel_runtime)
target_include_directories(tercel_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tercel_shared INTERFACE cxx_std_20)
target_link_options(tercel_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(tercel_shared PROPERTIES
  OUTPUT_NAME tercel EXPORT_NAME tercel VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>)
