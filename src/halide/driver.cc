#include "halide/driver.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "halide/source_text.h"

namespace tercel::halide {
namespace {

std::string in_capitals(std::string word) {
  for (char& c : word) c = static_cast<char>(std::toupper(c));
  return word;
}

// Calls `visit(port, qualifier)` for the inputs and then the outputs.
template <class Visit>
void for_each_port(const Interface& interface, const Visit& visit) {
  for (const Interface::Port& port : interface.inputs) visit(port, "const ");
  for (const Interface::Port& port : interface.outputs) visit(port, "");
}

std::string signature(const Interface& interface) {
  std::string parameters;
  for_each_port(interface, [&](const Interface::Port& port, std::string_view qualifier) {
    parameters += text("\n    ", qualifier, c_type(port.type.dtype), "* ", port.parameter, ",  /* ", port.type, " ",
                       c_string(port.name), " */");
  });
  return text("const char* ", interface.prefix, "_run(", parameters, "\n    ",
              interface.state_bytes > 0 ? "void* state, " : "", "void* workspace, int threads)");
}

std::string header(const Interface& interface) {
  const std::string macro = in_capitals(interface.prefix);
  const std::string state =
      interface.state_bytes == 0
          ? ""
          : text(
                "/* What the model remembers between runs. Align it as the workspace, and fill it with zeros to start "
                "afresh. */\n#define ",
                macro, "_STATE_BYTES ", interface.state_bytes, "\n");
  return text("/* Written by tercel compile. */\n#ifndef ", macro, "_H_\n#define ", macro, R"(_H_

#include <stdbool.h>
#include <stdint.h>

/* The memory that a run works in, aligned to 64 bytes. Runs that have their own may go on at the same time. */
#define )",
              macro, "_WORKSPACE_BYTES ", interface.workspace_bytes, "\n", state, R"(
#ifdef __cplusplus
extern "C"
#endif
/* Runs the model on dense, row-major arrays that don't overlap. Returns NULL, or else why it failed. */
)",
              signature(interface), ";\n\n#endif\n");
}

// The same function for a caller that doesn't have the header.
std::string generic_entry(const Interface& interface) {
  std::string arguments;
  int index = 0;
  for_each_port(interface, [&](const Interface::Port& port, std::string_view /*qualifier*/) {
    arguments += text("\n      static_cast<", c_type(port.type.dtype), "*>(arrays[", index++, "]),");
  });
  const bool has_state = interface.state_bytes > 0;
  return text("// For `tercel run`.\nEXPORT const char* ", interface.prefix, "_run_arrays(void* const* arrays, void*",
              has_state ? " state" : "", ", void* workspace, int threads) {\n  return ", interface.prefix, "_run(",
              arguments, "\n      ", has_state ? "state, " : "", "workspace, threads);\n}\nEXPORT const char ",
              interface.prefix, "_layout[] = ", c_string(layout_text(interface)), ";\n");
}

// Arrays stay on the device for as long as one pipeline follows another, since all other statements work on the host.
std::vector<std::string> statements_for_device(const Program& program) {
  constexpr std::string_view kOnHost = "CHECK(run(";
  const std::vector<std::string>& statements = program.statements();
  const auto indent = [&](size_t step) {
    return std::min(statements[step].find_first_not_of(' '), statements[step].size());
  };
  const auto is_pipeline = [&](size_t step) {
    return step < statements.size() && statements[step].substr(indent(step)).starts_with(kOnHost);
  };
  std::vector<std::string> lines = {"Device device;",
                                    "CHECK(device.open(weights, " + to_text(program.weights().size()) + "));"};
  for (size_t step = 0; step < statements.size(); ++step) {
    lines.push_back(statements[step]);
    if (!is_pipeline(step)) continue;
    lines.back().replace(indent(step), kOnHost.size(), "CHECK(device.run(");
    const std::string margin(indent(step), ' ');
    for (size_t index = 0; index < program.blocks().size(); ++index) {
      const Program::Block& block = program.blocks()[index];
      if (!block.address.empty() || block.lifetime.last_step != static_cast<int>(step)) continue;
      lines.push_back(text(margin, "device.discard(m", index, ", ", block.lifetime.bytes, ");"));
    }
    if (!is_pipeline(step + 1)) lines.push_back(margin + "CHECK(device.hand_back());");
  }
  return lines;
}

std::string source(const Program& program, const Interface& interface, const std::vector<std::string>& addresses) {
  const std::string& prefix = interface.prefix;
  const Target::Device device = program.target.device;
  std::string code = text("// Written by tercel compile: the order of the pipelines, and their memory.\n\n#include \"",
                          prefix, ".h\"\n\n");
  for (const std::string& header : program.headers()) code += text("#include \"support/", header, "\"\n");
  code += "#include \"support/run.h\"\n";
  if (device != Target::Device::kNone) {
    code +=
        text("\n#define TERCEL_CUDA ", device == Target::Device::kCuda ? 1 : 0, "\n#include \"support/device.h\"\n");
  }
  code += "\nINCLUDE_WEIGHTS(packed_weights);\n\nnamespace {\n\n";
  for (const auto& [name, body] : program.pipelines()) code += text("PIPELINE(", prefix, ", ", name, ");\n");
  code += text("\n}  // namespace\n\nEXPORT ", signature(interface), R"( {
  using namespace tercel_support;
  CHECK(start(workspace, threads));
  [[maybe_unused]] char* const weights = bytes(packed_weights);
  [[maybe_unused]] char* const scratch = bytes(workspace);
)");
  for (size_t block = 0; block < addresses.size(); ++block) {
    if (!addresses[block].empty()) code += text("  char* const m", block, " = ", addresses[block], ";\n");
  }
  code += "\n";
  for (const std::string& line :
       device == Target::Device::kNone ? program.statements() : statements_for_device(program)) {
    code += text("  ", line, "\n");
  }
  return text(code, "  return nullptr;\n}\n\n", generic_entry(interface));
}

constexpr std::string_view kExampleIntroduction = R"(/* Runs the model once.

   example                     On zeros.
   example INPUT... OUTPUT...  With a file for each array, in the function's order, that holds nothing but its elements.
*/

#include <stdio.h>
#include <stdlib.h>

)";

constexpr std::string_view kExampleFunctions = R"(
static inline void load(const char* path, void* array, size_t size) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) {
    perror(path);
    exit(1);
  }
  if (fread(array, 1, size, file) != size || fgetc(file) != EOF) {
    fprintf(stderr, "%s: expected %zu bytes\n", path, size);
    exit(1);
  }
  fclose(file);
}

static inline void save(const char* path, const void* array, size_t size) {
  FILE* file = fopen(path, "wb");
  if (file == NULL || fwrite(array, 1, size, file) != size || fclose(file) != 0) {
    perror(path);
    exit(1);
  }
}
)";

std::string example(const Interface& interface) {
  const std::string macro = in_capitals(interface.prefix);
  std::string arrays;
  std::string arguments;
  std::string loads;
  std::string saves;
  std::string prints;
  int files = 0;
  for_each_port(interface, [&](const Interface::Port& port, std::string_view qualifier) {
    const DType dtype = port.type.dtype;
    arrays += text("static ", c_type(dtype), " ", port.parameter, "[", std::max<int64_t>(port.type.size(), 1), "];\n");
    arguments += port.parameter + ", ";
    const bool is_input = !qualifier.empty();
    (is_input ? loads : saves) += text("    ", is_input ? "load" : "save", "(argv[", ++files, "], ", port.parameter,
                                       ", ", port.type.byte_size(), ");\n");
    if (is_input || port.type.size() == 0) return;
    const bool is_bits = dtype == DType::kFloat16 || dtype == DType::kBFloat16 || dtype == DType::kComplex64;
    prints += text("  printf(\"%s begins with ", is_bits ? "the bits %llx" : "%g", "\\n\", ", c_string(port.name),
                   is_bits ? ", (unsigned long long)" : ", (double)", port.parameter, "[0]);\n");
  });
  if (interface.state_bytes > 0) {
    arrays += text("static _Alignas(64) char state[", macro, "_STATE_BYTES];\n");
    arguments += "state, ";
  }
  return text(kExampleIntroduction, "#include \"", interface.prefix, ".h\"\n\n", arrays,
              "static _Alignas(64) char workspace[", macro, "_WORKSPACE_BYTES];\n", kExampleFunctions,
              "\nint main(int argc, char** argv) {\n  if (argc != 1 && argc != ", files + 1, ") {\n",
              "    fprintf(stderr, \"expected no arguments, or files for the inputs (", interface.inputs.size(),
              ") and the outputs (", interface.outputs.size(), ")\\n\");\n    return 2;\n  }\n  if (argc > 1) {\n",
              loads, "  }\n\n  const char* failure = ", interface.prefix, "_run(", arguments, R"(workspace, 1);
  if (failure != NULL) {
    fprintf(stderr, "%s\n", failure);
    return 1;
  }

  if (argc > 1) {
)",
              saves, "  }\n", prints, "  return 0;\n}\n");
}

}  // namespace

std::string layout_text(const Interface& interface) {
  std::string layout;
  for_each_port(interface, [&](const Interface::Port& port, std::string_view qualifier) {
    layout += text(qualifier, port.type, ", ");
  });
  return text(layout, "state ", interface.state_bytes, ", workspace ", interface.workspace_bytes);
}

Driver write_driver(const Program& program, Interface& interface) {
  std::vector<std::string> addresses;
  std::vector<size_t> in_workspace;
  std::vector<plan::Lifetime> lifetimes;
  for (const Program::Block& block : program.blocks()) {
    const bool is_used = block.lifetime.last_step >= 0;
    if (is_used && block.address.empty()) {
      in_workspace.push_back(addresses.size());
      lifetimes.push_back(block.lifetime);
    }
    addresses.push_back(is_used ? block.address : "");
  }
  const plan::ArenaLayout arena = plan::lay_out_arena(lifetimes);
  for (size_t i = 0; i < lifetimes.size(); ++i) addresses[in_workspace[i]] = text("scratch + ", arena.offsets[i]);
  interface.workspace_bytes = round_up(std::max<int64_t>(arena.bytes, 1), kCacheLine);
  return {header(interface), source(program, interface, addresses), example(interface)};
}

}  // namespace tercel::halide
