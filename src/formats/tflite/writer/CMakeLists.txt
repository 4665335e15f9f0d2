target_sources(tercel_writers PRIVATE
  archive.cc control.cc draft.cc elementwise.cc layers.cc movement.cc nodes.cc scaled.cc transcode.cc verbatim.cc writer.cc)
