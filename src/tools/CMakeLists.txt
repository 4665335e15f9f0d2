tercel_layer(tools USES api files vision SOURCES compare.cc seeded.cc)
