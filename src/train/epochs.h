// The loop over the data.
#pragma once

#include "train/batches.h"
#include "train/job.h"

namespace tercel::train {

// What suits one kind of training, where the options leave it open.
struct Recipe {
  int epochs;
  double adam_rate;
  double sgd_rate;
};

Loss loss_of(const TrainOptions& options);
Optimizer optimizer_of(const TrainOptions& options);

// Adds each epoch to the job's report, and leaves the learner with the weights of the best. Returns false if it was
// stopped before the first update.
bool run_epochs(const Job& job, Learner& learner, int64_t width, const Split& samples, size_t batch,
                const Recipe& recipe, Random& random);

}  // namespace tercel::train
