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

std::string header(const Interface& interface, int64_t workspace_bytes) {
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
              macro, "_WORKSPACE_BYTES ", workspace_bytes, "\n", state, R"(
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
              arguments, "\n      ", has_state ? "state, " : "", "workspace, threads);\n}\n");
}

std::string source(const Program& program, const Interface& interface, const std::vector<std::string>& addresses) {
  const std::string& prefix = interface.prefix;
  std::string code = text("// Written by tercel compile: the order of the pipelines, and their memory.\n\n#include \"",
                          prefix, ".h\"\n\n");
  for (const std::string& header : program.headers()) code += text("#include \"support/", header, "\"\n");
  code += "#include \"support/run.h\"\n\n";
  code += text("INCLUDE_WEIGHTS(", prefix, "_weights);\n\nnamespace {\n\n");
  for (const auto& [name, body] : program.pipelines()) code += text("PIPELINE(", prefix, ", ", name, ");\n");
  code += text("\n}  // namespace\n\nEXPORT ", signature(interface), R"( {
  using namespace tercel_support;
  CHECK(start(workspace, threads));
  [[maybe_unused]] char* const weights = bytes()",
               prefix, "_weights);\n  [[maybe_unused]] char* const scratch = bytes(workspace);\n");
  for (size_t block = 0; block < addresses.size(); ++block) {
    if (!addresses[block].empty()) code += text("  char* const m", block, " = ", addresses[block], ";\n");
  }
  code += "\n";
  for (const std::string& statement : program.statements()) code += text("  ", statement, "\n");
  return text(code, "  return nullptr;\n}\n\n", generic_entry(interface));
}

std::string example(const Interface& interface) {
  const std::string macro = in_capitals(interface.prefix);
  std::string arrays;
  std::string arguments;
  for_each_port(interface, [&](const Interface::Port& port, std::string_view /*qualifier*/) {
    arrays += text("static ", c_type(port.type.dtype), " ", port.parameter, "[", std::max<int64_t>(port.type.size(), 1),
                   "];\n");
    arguments += port.parameter + ", ";
  });
  if (interface.state_bytes > 0) {
    arrays += text("static _Alignas(64) char state[", macro, "_STATE_BYTES];\n");
    arguments += "state, ";
  }
  std::string prints;
  for (const Interface::Port& port : interface.outputs) {
    prints += text("  printf(\"%s begins with %g\\n\", ", c_string(port.name), ", (double)", port.parameter, "[0]);\n");
  }
  return text("/* Runs the model once, on zeros. */\n\n#include <stdio.h>\n\n#include \"", interface.prefix, ".h\"\n\n",
              arrays, "static _Alignas(64) char workspace[", macro, "_WORKSPACE_BYTES];\n\nint main(void) {\n",
              "  const char* failure = ", interface.prefix, "_run(", arguments, R"(workspace, 1);
  if (failure != NULL) {
    fprintf(stderr, "%s\n", failure);
    return 1;
  }
)",
              prints, "  return 0;\n}\n");
}

}  // namespace

Driver write_driver(const Program& program, const Interface& interface) {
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
  const int64_t workspace_bytes = round_up(std::max<int64_t>(arena.bytes, 1), kCacheLine);
  return {header(interface, workspace_bytes), source(program, interface, addresses), example(interface),
          workspace_bytes};
}

}  // namespace tercel::halide
