// The data's classes, held against the model's.
#pragma once

#include "data/dataset.h"

namespace tercel::train {

// Named classes come in the order of their names. If those are just the `known` ones, or the numbers from 0, this
// gives them that order instead.
void order_classes(data::Dataset& dataset, const std::vector<std::string>& known);

// As many as have names, or else one more than the greatest label.
int64_t count_classes(const data::Dataset& dataset);

// Throws unless each label is one of `count` classes, and each class has a sample to train on.
void check_classes(const data::Dataset& dataset, const std::string& data_name, int64_t count);

}  // namespace tercel::train
