#include "tercel/train.h"

#include "train/trainer.h"

namespace tercel {

TrainReport train_model(const std::filesystem::path& source, const std::filesystem::path& target,
                        const std::filesystem::path& data, const TrainOptions& options) {
  return train::train_file(source, target, {.path = data}, options);
}

}  // namespace tercel
