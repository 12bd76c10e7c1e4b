#include "interpreter.h"

#include <chrono>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"

namespace skerry::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Taking the GIL from a busy thread costs up to 5 ms, so it is done seldom.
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

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string_view class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace skerry::python
