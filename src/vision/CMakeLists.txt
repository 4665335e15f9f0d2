tercel_layer(vision USES api zip SOURCES
  classifier.cc detector.cc draw.cc font.cc image.cc image_input.cc jpeg.cc labels.cc orientation.cc pipeline.cc png.cc
  resize.cc stored_hints.cc)
target_link_libraries(tercel_vision PRIVATE Iconv::Iconv JPEG::JPEG PNG::PNG)
