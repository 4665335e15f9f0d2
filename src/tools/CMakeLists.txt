tercel_layer(tools USES api files vision writers SOURCES
  compare.cc convert.cc diff.cc dot.cc draw.cc layers.cc likeness.cc pairing.cc scales.cc)

# What a project links that has Tercel as a subdirectory.
add_library(tercel_tools_public INTERFACE)
add_library(tercel::tools ALIAS tercel_tools_public)
target_link_libraries(tercel_tools_public INTERFACE tercel $<LINK_ONLY:tercel_quantize> $<LINK_ONLY:tercel_train>)

# What is installed. The tools need the engine's insides, which libtercel doesn't export, so they have their own copy.
add_library(tercel_tools_shared SHARED
  $<TARGET_OBJECTS:tercel_tools> $<TARGET_OBJECTS:tercel_quantize> $<TARGET_OBJECTS:tercel_train>)
target_link_libraries(tercel_tools_shared PRIVATE tercel_quantize tercel_train INTERFACE tercel_shared)
target_link_options(tercel_tools_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(tercel_tools_shared PROPERTIES
  OUTPUT_NAME tercel_tools EXPORT_NAME tools VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>)
