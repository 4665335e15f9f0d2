target_sources(tercel_writers PRIVATE
  control.cc convolution.cc draft.cc elementwise.cc forms.cc layers.cc legacy_uint8.cc movement.cc search.cc writer.cc)
