#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include "api/diagnostics.h"
#include "base/check.h"
#include "commands.h"
#include "compiled_folder.h"
#include "json.h"
#include "print.h"

namespace tercel::cli {
namespace {

constexpr size_t kFewestRuns = 3;
// These bound the memory that the samples take.
constexpr size_t kMostRuns = 10'000'000;
constexpr size_t kMostProfiledRuns = 1000;
constexpr double kWarmUpShare = 0.1;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Calls `body` for about `seconds`, but at least `fewest` and at most `most` times.
template <class Body>
void repeat(double seconds, size_t fewest, size_t most, Body&& body) {
  const Stopwatch watch;
  for (size_t done = 0; done < fewest || (done < most && watch.seconds() < seconds); ++done) body();
}

// Reorders the samples.
double quantile(std::vector<double>& samples, double fraction) {
  const auto nth = samples.begin() + std::lround(fraction * static_cast<double>(samples.size() - 1));
  std::nth_element(samples.begin(), nth, samples.end());
  return *nth;
}

// In seconds.
struct Timing {
  double load;
  double median;
  double p10;
  double min;
  size_t runs;
};

Timing time_runs(Session& session, std::span<const Tensor> inputs, double seconds, double load_seconds) {
  repeat(seconds * kWarmUpShare, 1, kMostRuns, [&] { session.run(inputs); });
  std::vector<double> samples;
  repeat(seconds, kFewestRuns, kMostRuns, [&] {
    const Stopwatch watch;
    session.run(inputs);
    samples.push_back(watch.seconds());
  });
  return {load_seconds, quantile(samples, 0.5), quantile(samples, 0.1), quantile(samples, 0), samples.size()};
}

struct KernelTotal {
  StepProfile sum;
  int steps = 0;
};

struct Profile {
  std::vector<StepProfile> steps;    // Each with its median time.
  std::vector<KernelTotal> kernels;  // The slowest first.
  double seconds = 0;

  double share(const StepProfile& step) const { return seconds > 0 ? step.seconds / seconds : 0; }
};

double gmacs_per_second(const StepProfile& step) {
  return step.seconds > 0 ? static_cast<double>(step.multiply_adds) / step.seconds * 1e-9 : 0;
}

std::vector<KernelTotal> totals_by_kernel(const std::vector<StepProfile>& steps) {
  std::map<std::string, size_t> places;
  std::vector<KernelTotal> totals;
  for (const StepProfile& step : steps) {
    const auto [place, is_new] = places.emplace(step.kernel, totals.size());
    if (is_new) totals.push_back({.sum = {.kernel = step.kernel}});
    KernelTotal& total = totals[place->second];
    total.sum.multiply_adds += step.multiply_adds;
    total.sum.seconds += step.seconds;
    ++total.steps;
  }
  std::sort(totals.begin(), totals.end(), [](const auto& a, const auto& b) { return a.sum.seconds > b.sum.seconds; });
  return totals;
}

Profile profile_runs(Session& session, std::span<const Tensor> inputs, double seconds) {
  Profile result;
  std::vector<std::vector<double>> samples;
  repeat(seconds, kFewestRuns, kMostProfiledRuns, [&] {
    result.steps = profile(session, inputs);
    samples.resize(result.steps.size());
    for (size_t i = 0; i < samples.size(); ++i) samples[i].push_back(result.steps[i].seconds);
  });
  for (size_t i = 0; i < samples.size(); ++i) {
    result.steps[i].seconds = quantile(samples[i], 0.5);
    result.seconds += result.steps[i].seconds;
  }
  result.kernels = totals_by_kernel(result.steps);
  return result;
}

std::string profile_text(const Profile& profile) {
  const auto row = [&](const StepProfile& step, const std::string& detail) -> std::vector<std::string> {
    return {duration_text(step.seconds),
            fmt::format("{:.1f}%", 100 * profile.share(step)),
            step.multiply_adds > 0 ? fmt::format("{:.1f}", gmacs_per_second(step)) : "",
            step.kernel,
            detail,
            printable(step.name)};
  };
  Table steps = {{"time", "share", "GMAC/s", "kernel", "result", "name"}};
  for (const StepProfile& step : profile.steps) steps.push_back(row(step, step.shape));
  Table kernels = {{"time", "share", "GMAC/s", "kernel", "steps"}};
  for (const KernelTotal& total : profile.kernels) kernels.push_back(row(total.sum, to_text(total.steps)));
  return text("Steps\n", table_text(steps, ">>><<<"), "\nKernels\n", table_text(kernels, ">>><><"), "\n");
}

void add_profile(const Profile& profile, Json& report) {
  const auto entry = [&](const StepProfile& step) -> Json {
    return {{"kernel", step.kernel},
            {"median_ms", step.seconds * 1e3},
            {"share", profile.share(step)},
            {"multiply_adds", step.multiply_adds},
            {"gmacs_per_second", gmacs_per_second(step)}};
  };
  report["steps"] = Json::array();
  report["kernels"] = Json::array();
  for (const StepProfile& step : profile.steps) {
    report["steps"].emplace_back(entry(step)).update({{"name", step.name}, {"result", step.shape}});
  }
  for (const KernelTotal& total : profile.kernels)
    report["kernels"].emplace_back(entry(total.sum))["steps"] = total.steps;
}

std::string timing_text(const Timing& timing, const SessionOptions& session, bool is_compiled) {
  const Table rows = {{"median", duration_text(timing.median)},
                      {"10th percentile", duration_text(timing.p10)},
                      {"fastest", duration_text(timing.min)},
                      {"load to first result", duration_text(timing.load)}};
  return text(timing.runs, " runs on ", session.threads, session.threads == 1 ? " thread, " : " threads, ",
              is_compiled ? "compiled code" : text(session.reference ? "reference" : simd_target(), " kernels"), "\n",
              table_text(rows, "<>"));
}

Json timing_json(const Timing& timing, const SessionOptions& session) {
  return {{"median_ms", timing.median * 1e3}, {"p10_ms", timing.p10 * 1e3},    {"min_ms", timing.min * 1e3},
          {"load_ms", timing.load * 1e3},     {"runs", timing.runs},           {"threads", session.threads},
          {"simd_target", simd_target()},     {"reference", session.reference}};
}

}  // namespace

void bench(const BenchOptions& options) {
  if (!std::isfinite(options.seconds) || options.seconds < 0) {
    throw UsageError(text("--seconds: expected 0 or more, got ", options.seconds));
  }
  const Stopwatch loading;
  const Model model = load_model(options.workload);
  double load_seconds = loading.seconds();
  const bool is_compiled = model.format() == kCompiledFormat;
  if (is_compiled && options.profile) {
    fail(ErrorKind::kInvalidInput, source_of(model), ": --profile needs the model's file, not a compiled folder");
  }

  // Getting the inputs is no part of the load time.
  const std::vector<Tensor> inputs = inputs_for(model, options.workload, options.shapes);

  const Stopwatch first_run;
  Session session(model, options.workload.session);
  session.run(inputs);
  load_seconds += first_run.seconds();

  const Timing timing = time_runs(session, inputs, options.seconds, load_seconds);
  std::optional<Profile> profile;
  if (options.profile) profile = profile_runs(session, inputs, options.seconds);

  if (options.json) {
    Json report = timing_json(timing, options.workload.session);
    if (is_compiled) report["simd_target"] = nullptr;
    if (profile) add_profile(*profile, report);
    print_json(report);
  } else {
    print((profile ? profile_text(*profile) : "") + timing_text(timing, options.workload.session, is_compiled));
  }
}

}  // namespace tercel::cli
