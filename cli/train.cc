#include <fmt/core.h>

#include <csignal>

#include "base/text.h"
#include "commands.h"
#include "json.h"
#include "print.h"
#include "progress.h"
#include "train/trainer.h"

namespace tercel::cli {
namespace {

volatile std::sig_atomic_t is_interrupted = 0;

// The first Ctrl-C is only noted. A second one ends the process as usual.
void note_first_interrupt() {
  struct sigaction action {};
  action.sa_handler = [](int) { is_interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

std::string score_text(const TrainScore& score) {
  const std::string loss = fmt::format("loss {:.4g}", score.loss);
  return score.accuracy ? fmt::format("{}, accuracy {:.1f}%", loss, 100 * *score.accuracy) : loss;
}

std::string epoch_text(const TrainReport::Epoch& epoch) {
  return score_text(epoch.training) + (epoch.validation ? "; validation " + score_text(*epoch.validation) : "");
}

// Prints each note and each epoch once, above the bar.
class Display {
 public:
  void show(const TrainProgress& progress) {
    show_notes(progress.report);
    if (epochs_ < progress.report.epochs.size()) {
      bar_.clear();
      print_message(text(progress.stage, ": ", epoch_text(progress.report.epochs[epochs_++])));
    } else if (progress.score) {
      bar_.show(progress.stage, progress.done, progress.total, score_text(*progress.score));
    } else if (!progress.stage.starts_with("epoch")) {
      bar_.show(progress.stage, progress.done, progress.total);
    }
  }

  void show_notes(const TrainReport& report) {
    if (notes_ < report.notes.size()) bar_.clear();
    while (notes_ < report.notes.size()) print_message(report.notes[notes_++]);
  }

 private:
  ProgressBar bar_;
  size_t notes_ = 0;
  size_t epochs_ = 0;
};

TrainReport train_with_display(const TrainCommand& command, TrainOptions options) {
  options.image = command.image;
  Display display;
  bool has_started = false;
  options.progress = [&](const TrainProgress& progress) {
    if (!std::exchange(has_started, true)) note_first_interrupt();
    display.show(progress);
    return is_interrupted == 0;
  };
  TrainReport report = train::train_file(command.model, command.output, {command.data}, options);
  display.show_notes(report);
  return report;
}

Json to_json(const std::optional<TrainScore>& score) {
  if (!score) return {};
  return {{"loss", score->loss}, {"accuracy", score->accuracy ? Json(*score->accuracy) : Json()}};
}

Json to_json(const TrainReport& report) {
  Json epochs = Json::array();
  for (const TrainReport::Epoch& epoch : report.epochs) {
    epochs.push_back({{"training", to_json(epoch.training)}, {"validation", to_json(epoch.validation)}});
  }
  return {
      {"epochs", epochs}, {"saved_epoch", report.saved_epoch}, {"stopped", report.stopped}, {"notes", report.notes}};
}

}  // namespace

void train_and_save(const TrainCommand& command) {
  TrainOptions options = command.options;
  options.plot = command.plot;
  try {
    train::check_options(options);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  const TrainReport report = train_with_display(command, options);
  if (report.stopped)
    print_message(report.saved ? "interrupted" : "interrupted before training, so nothing was written");
  if (report.saved && command.json) {
    print_json(to_json(report));
  } else if (report.saved_epoch > 0) {
    print(text("saved epoch ", report.saved_epoch, ": ", epoch_text(report.epochs[report.saved_epoch - 1]), "\n"));
  } else if (report.saved) {
    print("saved the weights from within epoch 1\n");
  }
  // So that a script that is running this stops too.
  if (report.stopped) std::raise(SIGINT);
}

}  // namespace tercel::cli
