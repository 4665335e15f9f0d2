# A script that writes to OUTPUT the definition of halide::common_files(): the text of FILES, by their paths in FOLDER.
# Those of src/ir go under support/.
set(source "#include \"halide/files.h\"\n\ntercel::halide::Files tercel::halide::common_files() {\n  return {\n")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${FOLDER} ${file})
  string(REPLACE "../../ir/" "support/" name ${name})
  file(READ ${file} contents)
  string(APPEND source "      {\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}  };\n}\n")
