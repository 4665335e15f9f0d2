# Assembles the importable package in <build>/python/tercel.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tercel)

nanobind_add_module(tercel_python NB_SUPPRESS_WARNINGS NOMINSIZE
  arrays.cc compat.cc custom.cc module.cc network.cc nn.cc quantize.cc session.cc tools.cc train.cc trainer.cc vision.cc)
target_link_libraries(tercel_python PRIVATE tercel_quantize tercel_tools tercel_train Python::NumPy)
target_link_options(tercel_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_options(nanobind-static PRIVATE -w)  # Its sources are not held to our warnings.
set_target_properties(tercel_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tercel CONFIGURE_DEPENDS tercel/*.py tercel/*.pyi)
foreach(file IN LISTS files ITEMS py.typed)
  configure_file(tercel/${file} ${package}/${file} COPYONLY)
endforeach()
