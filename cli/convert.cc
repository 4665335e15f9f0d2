#include "tercel/convert.h"

#include <fmt/core.h>

#include "api/diagnostics.h"
#include "base/text.h"
#include "commands.h"
#include "print.h"

namespace tercel::cli {

void convert_model(const ConvertCommand& options) {
  const Workload& workload = options.workload;
  ConvertOptions settings{.channels = options.channels_last    ? Channels::kLast
                                      : options.channels_first ? Channels::kFirst
                                                               : Channels::kAsTheyAre,
                          .signature = workload.signature,
                          .expose_state = options.expose_state};
  // A model that Tercel can't run may still be converted, so it is only opened here if there are inputs to fit.
  if (!workload.inputs.empty() || !options.shapes.empty()) {
    const Model model = Model::load(workload.model);
    settings.inputs =
        inputs_for(workload.signature ? with_signature(model, *workload.signature) : model, workload, options.shapes);
  }
  const Conversion conversion = convert(workload.model, options.output, settings);
  for (const std::string& note : conversion.notes) print_message(note);
  print(text(printable(options.output), ": ",
             conversion.difference ? fmt::format("largest difference {:.3g}", *conversion.difference) : "not compared",
             "\n"));
}

}  // namespace tercel::cli
