# tercel_layer(<folder> [USES <layer>...] SOURCES <file>...)
#
# Makes the library `tercel_<folder>` of src/<folder>. Its include path is a directory that holds just a link to that
# folder, so a layer can include only the layers that it uses: an include that points upwards doesn't compile.
function(tercel_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;SOURCES")
  set(include_root ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${include_root}/${folder} SYMBOLIC)

  list(TRANSFORM layer_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/${folder}/)
  list(TRANSFORM layer_USES PREPEND tercel_)
  add_library(tercel_${folder} STATIC ${layer_SOURCES})
  target_include_directories(tercel_${folder} PUBLIC ${include_root} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(tercel_${folder} PUBLIC ${layer_USES})
endfunction()
