// What tercel/train.h does, for the front ends.
#pragma once

#include "data/dataset.h"
#include "tercel/train.h"

namespace tercel::train {

// The arrays if there are any, named as in a .npz, or else what is at the path.
struct DataSource {
  std::filesystem::path path;
  std::vector<files::NamedTensor> arrays;
};

// Throws for those that are wrong whatever the files hold.
void check_options(const TrainOptions& options);

TrainReport train_file(const std::filesystem::path& source, const std::filesystem::path& target, const DataSource& data,
                       const TrainOptions& options);

}  // namespace tercel::train
