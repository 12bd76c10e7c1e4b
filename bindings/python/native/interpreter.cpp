#include "interpreter.h"

#include <chrono>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"

namespace skerry::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Signal handlers need the GIL, and taking it from a busy thread costs up to 5 ms.
constexpr auto signal_interval = std::chrono::milliseconds(100);

/// Not a `std::exception`, so that nothing on its way mistakes it for a failure of the model.
struct HandlerRaised {};

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil() { take(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  void run_signal_handlers() {
    take();
    const bool raised = PyErr_CheckSignals() != 0;
    state_ = PyEval_SaveThread();
    if (raised) throw HandlerRaised();
  }

 private:
  void take() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python is exiting, and ends a daemon thread by unwinding it, which would abort the process.
      // Wait for the exit instead, as Python itself does from 3.14 on.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* state_;
};

}  // namespace

void without_gil(FunctionRef<void()> work) {
  try {
    ReleasedGil gil;
    Clock::time_point due = Clock::now() + signal_interval;
    const auto check = [&] {
      if (Clock::now() < due) return;
      gil.run_signal_handlers();
      due = Clock::now() + signal_interval;
    };
    const InterruptScope scope(check);
    work();
  } catch (const HandlerRaised&) {
    throw nb::python_error();
  }
}

nb::object text_to_python(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

std::string text_from_python(nb::handle text, std::string_view what) {
  nb::object bytes = nb::borrow(text);
  if (PyUnicode_Check(text.ptr())) {
    bytes = nb::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
    if (!bytes.is_valid()) {
      PyErr_Clear();
      fail("{} holds a lone surrogate, which UTF-8 cannot encode", what);
    }
  }
  require(PyBytes_Check(bytes.ptr()), "{} must be a str, but got {}", what, class_name(text));
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

ModelSource source_of(const nb::bytes& model, bool is_path) {
  if (is_path) return std::filesystem::path(text_from_python(model, "the path"));
  return std::as_bytes(std::span(model.c_str(), model.size()));
}

std::filesystem::path path_from_python(nb::handle path) {
  return path.is_none() ? "" : text_from_python(path, "a path");
}

std::vector<std::string> texts_from_python(nb::handle texts) {
  std::vector<std::string> result;
  for (const nb::handle text : texts) result.push_back(text_from_python(text, "each name"));
  return result;
}

void PythonProgress::update(std::string_view task, std::int64_t done, std::int64_t total) {
  const nb::gil_scoped_acquire gil;
  sink_.attr("update")(text_to_python(task), done, total);
}

void PythonProgress::note(std::string_view text) {
  const nb::gil_scoped_acquire gil;
  // An exception such as Ctrl-C's may be pending while a command says what it has saved.
  const nb::error_scope pending;
  sink_.attr("note")(text_to_python(text));
}

void PythonProgress::warn(std::string_view text) {
  const nb::gil_scoped_acquire gil;
  sink_.attr("warn")(text_to_python(text));
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string_view class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace skerry::python
