tercel_unit_test(train USES tercel_train SOURCES gradients_test.cc)
