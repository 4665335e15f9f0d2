if(TERCEL_TOOLS)
  tercel_unit_test(data USES tercel_data ZLIB::ZLIB SOURCES dataset_test.cc)
endif()
