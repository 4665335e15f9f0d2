// Labels and the normalisation of pixels among a model's properties, which every format has.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/formats.h"

namespace tercel::vision {

using Properties = std::map<std::string, std::string>;

// One a line.
void store_labels(const std::vector<std::string>& labels, Properties& properties);
// Of the first input.
void store_normalisation(const formats::Hints::Normalisation& normalisation, Properties& properties);

// What a file's own hints say of its first input and its first labelled output.
Properties hints_as_properties(const formats::Hints& hints);

// Empty if the model has none.
std::vector<std::string> stored_labels(const formats::About& about);
// The file's own hints, with any normalisation that its properties give.
formats::Hints hints_of(const formats::ModelFile& file);

// The lines of a file in the archive that comes with the hints.
std::vector<std::string> packed_lines(const formats::Hints& hints, const std::string& name);

}  // namespace tercel::vision
