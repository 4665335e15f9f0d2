target_sources(tercel_writers PRIVATE draft.cc elementwise.cc layers.cc movement.cc writer.cc)
