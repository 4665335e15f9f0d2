target_sources(tercel_formats PRIVATE reader.cc)
