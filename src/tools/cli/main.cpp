#include <new>

#include "core/platform/process/process.h"
#include "skerry/session.h"
#include "tools/cli/program.h"
#include "tools/commands/invocation.h"
#include "tools/devices/ssh/agent.h"
#include "tools/devices/ssh/connection.h"

namespace skerry::cli {
namespace {

enum Status { done = 0, failed = 1, wrong_usage = 2 };

/// Carries out a command, and prints its result.
struct Shell {
  Console& console;
  bool prints_json;

  void operator()(const RunOptions& options) const { report("Running", run, options); }
  void operator()(const EvalOptions& options) const { report("Evaluating", eval, options); }
  void operator()(const InspectOptions& options) const { report("Inspecting", inspect, options); }
  void operator()(const BenchOptions& options) const { report("Measuring", bench, options); }
  void operator()(const QuantizeOptions& options) const { report("Quantizing", quantize, options); }
  void operator()(const CompileOptions& options) const { report("Compiling", compile, options); }
  void operator()(const DemoOptions& options) const {
    const auto narrate = [&](std::string_view line, Tone tone) { console.narrate(line, tone); };
    DemoResult result;
    stop_gently([&] { result = demo(options, console, narrate); });
    show(result);
  }
  void operator()(const TargetsOptions& /*options*/) const { show(TargetsResult()); }
  void operator()(const BackendsOptions& /*options*/) const {
    console.start_work("Testing the GPUs");
    const BackendsResult result = backends();
    console.stop_work();
    show(result);
  }
  void operator()(const TrainOptions& options) const {
    const auto interruptible = [](const TrainOptions& given, Progress& progress) {
      TrainResult result;
      stop_gently([&] { result = train(given, progress); });
      return result;
    };
    report("Training", interruptible, options);
  }

  /// The console says `work` until the result is shown.
  template <class Command, class Options>
  void report(const char* work, const Command& command, const Options& options) const {
    console.start_work(work);
    const Report result = perform(command, options, console);
    console.stop_work();
    show(result);
  }

  void show(const Report& result) const {
    const auto out = [](std::string_view text) { print(text); };
    prints_json ? result.json(out) : result.text(style_of(standard_output), out);
  }
};

bool wants_json(const Invocation& invocation) {
  return std::visit([](const DisplayOptions& options) { return options.json; }, invocation);
}

/// Gives the exit status of `work`. If it throws, prints the error and gives the status for that.
int guarded(FunctionRef<int(Console&)> work) {
  Console console;
  try {
    const int status = work(console);
    finish_printing();
    return status;
  } catch (const ClosedPipe&) {
    // Printing comes last, so the work is done, and the reader has all that it wanted.
    return done;
  } catch (const UsageError& error) {
    console.error(error.what());
    return wrong_usage;
  } catch (const Error& error) {
    console.error(error.what());
  } catch (const std::bad_alloc&) {
    console.error("out of memory; use a smaller input or batch, or allow this process more");
  } catch (const std::exception& error) {
    console.error(format("unexpected failure: {}", error.what()));
  } catch (...) {
    console.error("unexpected failure of an unknown kind; this is a fault in Skerry");
  }
  return failed;
}

int execute_sent(const Strings& sent) {
  return guarded([&](Console&) {
    const Invocation invocation = receive_invocation(sent);
    Console styled;
    std::visit(Shell{styled, wants_json(invocation)}, invocation);
    return done;
  });
}

int execute(const Strings& arguments) {
  return guarded([&](Console& console) -> int {
    const std::string first = arguments.empty() ? "" : arguments[0];
    if (first == "lab") hand_over_to_lab({arguments.begin() + 1, arguments.end()});
    if (first == ssh::agent_command && arguments.size() == 2)
      return ssh::serve(arguments[1], version(),
                        [](const Strings& sent) { return execute_sent(sent); });
    Invocation invocation;
    try {
      invocation = parse_invocation(arguments);
    } catch (const HelpRequest& request) {
      print(request.text);
      return done;
    }
    const std::optional<int> remote = run_if_remote(invocation, arguments, console);
    if (!remote) std::visit(Shell{console, wants_json(invocation)}, invocation);
    const int status = remote.value_or(done);
    if (status == done && !wants_json(invocation)) {
      finish_printing();
      for (const std::string& line : next_steps(invocation)) console.suggest(line);
    }
    return status;
  });
}

}  // namespace
}  // namespace skerry::cli

int main(int argc, char** argv) {
  // A closed pipe and a limit on file sizes should fail a write, not kill the program.
  skerry::ignore_signal(skerry::Signal::broken_pipe);
  skerry::ignore_signal(skerry::Signal::file_too_large);
  return skerry::cli::execute({argv + std::min(argc, 1), argv + argc});
}
