tercel_layer(data USES files vision SOURCES arrays.cc dataset.cc fitting.cc idx.cc image_folder.cc)
target_link_libraries(tercel_data PRIVATE ZLIB::ZLIB)
