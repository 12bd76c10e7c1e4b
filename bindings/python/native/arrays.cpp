// Arrays cross through Python's buffer protocol, so the module is tied to no version of NumPy.
#include "arrays.h"

#include <algorithm>
#include <array>

#include "core/base/dtype.h"
#include "core/base/geometry/strides.h"
#include "core/graph/cache_memory.h"

namespace skerry::python {
namespace {

// These references are never released, since static destructors run after Python has shut down.
nb::handle ndarray_type;
std::array<nb::handle, 256> numpy_dtypes;

nb::object helper(const char* name) { return nb::module_::import_("skerry._arrays").attr(name); }

nb::handle numpy_dtype(DType dtype) {
  nb::handle& known = numpy_dtypes[static_cast<std::size_t>(dtype)];
  if (!known.is_valid()) known = helper("dtype_named")(text_to_python(name_of(dtype))).release();
  return known;
}

/// Keeps an output's elements alive, as the base of its array.
struct Storage {
  Tensor tensor;
};

int lend_storage(PyObject* self, Py_buffer* view, int flags) {
  Tensor& tensor = nb::inst_ptr<Storage>(self)->tensor;
  const bool is_shared = tensor.capacity() > 0;
  const Index size = is_shared ? element_count(stored_shape(tensor)) : tensor.size();
  return PyBuffer_FillInfo(view, self, tensor.bytes(),
                           static_cast<Py_ssize_t>(size * size_of(tensor.dtype())), is_shared,
                           flags);
}

Shape byte_strides(const Tensor& tensor) {
  Shape strides = strides_of(stored_shape(tensor));
  for (Index& stride : strides) stride *= static_cast<Index>(size_of(tensor.dtype()));
  return strides;
}

/// A view of an array of `dtype`, or no value unless the array is contiguous and aligned.
Tensor view_of(nb::handle array, DType dtype) {
  // Asking for no format string is faster, and works for types that have none, like bfloat16.
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const void* data = buffer.buf;
  const bool plain =
      PyBuffer_IsContiguous(&buffer, 'C') != 0 &&
      (buffer.len == 0 || reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0);
  Shape shape(buffer.shape, buffer.shape + buffer.ndim);
  PyBuffer_Release(&buffer);
  return plain ? Tensor::view(dtype, std::move(shape), data) : Tensor();
}

/// NumPy allows stray high bits in a bool or a narrow type: Pillow's True is 255. Kernels do not.
Tensor without_stray_bits(Tensor tensor) {
  const bool boolean = tensor.dtype() == DType::boolean;
  const int bits = boolean ? 1 : bits_of(tensor.dtype());
  if (bits >= 8) return tensor;
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  const std::span<const std::byte> bytes(tensor.bytes(), tensor.byte_size());
  if (std::ranges::all_of(bytes, [&](std::byte byte) { return byte <= mask; })) return tensor;
  Tensor clean(tensor.dtype(), tensor.shape());
  std::ranges::transform(bytes, clean.bytes(), [&](std::byte byte) {
    return boolean ? std::min(byte, mask) : byte & mask;
  });
  return clean;
}

Tensor strings_from_python(nb::handle array, const ValueInfo& input) {
  Shape shape;
  for (const nb::handle size : array.attr("shape")) shape.push_back(nb::cast<std::int64_t>(size));
  const std::string what = format("each element of input '{}'", input.name);
  std::vector<std::string> strings;
  for (const nb::handle text : array.attr("flat")) strings.push_back(text_from_python(text, what));
  return Tensor::of_strings(std::move(shape), std::move(strings));
}

Tensor array_from_python(nb::handle value, const ValueInfo& input, Lenders& lenders) {
  static const nb::handle dtype_name = PyUnicode_InternFromString("dtype");
  const nb::handle dtype = numpy_dtype(input.dtype);
  nb::object array = nb::borrow(value);
  Tensor tensor;
  if (input.dtype != DType::string && value.type().is(ndarray_type) &&
      nb::getattr(value, dtype_name).is(dtype)) {
    tensor = view_of(array, input.dtype);
  }
  if (!tensor.has_value()) {
    array = helper("plain_array")(value, dtype, text_to_python(input.name));
    if (input.dtype == DType::string) return strings_from_python(array, input);
    tensor = view_of(array, input.dtype);
  }
  lenders.push_back(std::move(array));
  return without_stray_bits(std::move(tensor));
}

}  // namespace

Tensor tensor_from_python(nb::handle value, const ValueInfo& input, Lenders& lenders) {
  if (value.is_none()) return {};
  if (!input.sequence) return array_from_python(value, input, lenders);
  require(PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()),
          "input '{}' is a sequence, but got {}; pass a list of arrays", input.name,
          class_name(value));
  std::vector<Tensor> items;
  for (const nb::handle item : value) items.push_back(array_from_python(item, input, lenders));
  return Tensor::of_sequence(std::move(items));
}

Tensor numbers_from_python(nb::handle array, const std::string& name, Lenders& lenders) {
  using enum DType;
  const std::string type = text_from_python(array.attr("dtype").attr("name"), "its type");
  for (const DType dtype : {f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean}) {
    if (name_of(dtype) == type) return array_from_python(array, {name, dtype}, lenders);
  }
  fail("{} must be a path or an array of numbers: its elements are of type {}", name,
       text_from_python(array.attr("dtype").attr("__str__")(), "its type"));
}

Tensor cache_from_python(nb::handle value) {
  static const nb::handle base_name = PyUnicode_InternFromString("base");
  if (!value.type().is(ndarray_type)) return {};
  const nb::object base = nb::getattr(value, base_name);
  if (!nb::isinstance<Storage>(base)) return {};
  const Tensor& tensor = nb::inst_ptr<Storage>(base)->tensor;
  if (!is_cache(tensor) || !is_float(tensor.dtype()) ||
      !value.attr("dtype").is(numpy_dtype(tensor.dtype())))
    return {};

  Py_buffer buffer;
  if (PyObject_GetBuffer(value.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  bool is_same = buffer.buf == tensor.bytes() &&
                 std::ranges::equal(std::span(buffer.shape, buffer.ndim), tensor.shape());
  // NumPy reports any stride for an axis of one element.
  const Shape strides = byte_strides(tensor);
  for (int axis = 0; is_same && axis < buffer.ndim; ++axis)
    is_same = buffer.shape[axis] == 1 || buffer.strides[axis] == strides[axis];
  PyBuffer_Release(&buffer);
  return is_same ? tensor : Tensor();
}

nb::object tensor_to_python(const Tensor& tensor) {
  if (!tensor.has_value()) return nb::none();
  if (tensor.dtype() == DType::sequence) return list_of(tensor.values<Tensor>(), tensor_to_python);
  const nb::object shape = shape_to_python(tensor.shape());
  if (tensor.dtype() == DType::string) {
    const nb::list strings = list_of(tensor.values<std::string_view>(), text_to_python);
    return helper("string_array")(strings, shape);
  }
  if (tensor.capacity() > 0) {
    return ndarray_type(shape, numpy_dtype(tensor.dtype()), Storage{tensor}, 0,
                        shape_to_python(byte_strides(tensor)));
  }
  return ndarray_type(shape, numpy_dtype(tensor.dtype()), Storage{tensor});
}

nb::object shape_to_python(const Shape& shape) {
  nb::object tuple = checked(PyTuple_New(std::ssize(shape)));
  for (Py_ssize_t axis = 0; axis < std::ssize(shape); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, checked(PyLong_FromLongLong(shape[axis])).release().ptr());
  }
  return tuple;
}

void bind_arrays(nb::module_& module) {
  ndarray_type = nb::getattr(nb::module_::import_("numpy"), "ndarray").release();
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(lend_storage)}, {}};
  const nb::class_<Storage> storage(module, "Storage", nb::type_slots(slots));
}

}  // namespace skerry::python
