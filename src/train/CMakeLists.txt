tercel_layer(train USES data tools writers SOURCES
  gradient_elementwise.cc gradient_layers.cc gradient_movement.cc gradients.cc learner.cc ops.cc optimizer.cc parameters.cc
  backbone.cc batches.cc classes.cc curves.cc epochs.cc freeze.cc layers.cc new_head.cc objective.cc saving.cc train.cc
  trainer.cc)
# Their loops are left to the compiler to vectorise.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/train/ops.cc ${PROJECT_SOURCE_DIR}/src/train/optimizer.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-math-errno;-fno-trapping-math")
