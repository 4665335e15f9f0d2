# tercel_layer(<folder> [USES <layer>...] [PRECOMPILE <header>...] SOURCES <file>...)
#
# Makes the library `tercel_<folder>` of src/<folder>. Its include path is a directory that holds just a link to that
# folder, so a layer can include only the layers that it uses: an include that points upwards doesn't compile.
# Precompiling the headers that nearly all of a layer's files include halves its build time.
function(tercel_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;PRECOMPILE;SOURCES")
  set(include_root ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${include_root}/${folder} SYMBOLIC)

  list(TRANSFORM layer_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/${folder}/)
  list(TRANSFORM layer_USES PREPEND tercel_)
  add_library(tercel_${folder} STATIC ${layer_SOURCES})
  target_include_directories(tercel_${folder} PUBLIC ${include_root} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(tercel_${folder} PUBLIC ${layer_USES})
  if(layer_PRECOMPILE)
    list(TRANSFORM layer_PRECOMPILE REPLACE ".+" "<\\0>")
    target_precompile_headers(tercel_${folder} PRIVATE <algorithm> <cmath> <numeric> ${layer_PRECOMPILE})
  endif()
endfunction()
