// The kernels' language, for CUDA: the part of GLSL that they use, and the names of vulkan.glsl.

#define CUDA 1
#define inline __forceinline__
#define shared __shared__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define INOUT(type) type&

using uint = unsigned;
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int64_t = long long;
using uint64_t = unsigned long long;

// It has no swizzles. Index it only with what is constant once loops are unrolled.
template <class T>
struct alignas(16) Vector {
  using Scalar = T;

  Vector() = default;
  inline explicit Vector(T all) : x(all), y(all), z(all), w(all) {}
  inline Vector(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}
  template <class U>
  inline explicit Vector(Vector<U> v) : x(v.x), y(v.y), z(v.z), w(v.w) {}

  // With branches here, a loop would seem too large to unroll, and its vectors would lie in memory.
  inline T& operator[](int i) { return (&x)[i]; }
  inline T operator[](int i) const { return (&x)[i]; }
  inline Vector operator-() const { return {-x, -y, -z, -w}; }

#define VECTOR_OPERATOR(op)                                                        \
  friend inline Vector operator op(Vector a, Vector b) {                           \
    return {a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w};                       \
  }                                                                                \
  friend inline Vector operator op(Vector a, T b) { return a op Vector(b); }       \
  friend inline Vector operator op(T a, Vector b) { return Vector(a) op b; }       \
  friend inline void operator op##=(Vector& a, Vector b) { a = a op b; }           \
  friend inline void operator op##=(Vector& a, T b) { a = a op b; }
  VECTOR_OPERATOR(+)
  VECTOR_OPERATOR(-)
  VECTOR_OPERATOR(*)
  VECTOR_OPERATOR(/)
  VECTOR_OPERATOR(&)
  VECTOR_OPERATOR(|)
  VECTOR_OPERATOR(>>)
  VECTOR_OPERATOR(<<)

  T x, y, z, w;
};
using vec4 = Vector<float>;
using ivec4 = Vector<int>;
using uvec4 = Vector<uint>;

inline vec4 fma(vec4 a, vec4 b, vec4 c) {
  return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w)};
}
inline float dot(vec4 a, vec4 b) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x)));
}
template <class T>
inline T clamp(T x, T low, T high) {
  return min(max(x, low), high);
}
inline float inversesqrt(float x) { return rsqrtf(x); }
inline float roundEven(float x) { return rintf(x); }
inline float uintBitsToFloat(uint bits) { return __uint_as_float(bits); }
inline float intBitsToFloat(int bits) { return __int_as_float(bits); }
inline uint floatBitsToUint(float x) { return __float_as_uint(x); }
inline int floatBitsToInt(float x) { return __float_as_int(x); }
inline void barrier() { __syncthreads(); }

// GLSL's arguments are global, and CUDA's are not. So these read the entry point's parameter by its
// name in PTX, which works in every function that is `inline`.
struct Arguments {
  uint64_t addresses[ADDRESSES];
  int numbers[NUMBERS];
};
template <int k>
inline void* address_argument() {
  uint64_t address;
  asm("ld.param.u64 %0, [entry_param_0+%1];" : "=l"(address) : "n"(8 * k));
  return __cvta_global_to_generic(address);
}
template <int k>
inline int number_argument() {
  int number;
  asm("ld.param.s32 %0, [entry_param_0+%1];" : "=r"(number) : "n"(8 * ADDRESSES + 4 * k));
  return number;
}
#define ADDRESS(k) address_argument<k>()
#define NUMBER(k) number_argument<k>()

// An index counts scalars, also for a vector.
template <class T>
inline T* pointer_to(void* address, int i) {
  return (T*)((char*)address + int64_t(i) * (sizeof(T) == 16 ? 4 : sizeof(T)));
}
template <class T>
inline T load_constant(const T* from) {
  return __ldg(from);
}
template <class T>
inline Vector<T> load_constant(const Vector<T>* from) {
  const int4 bits = __ldg((const int4*)from);
  return (const Vector<T>&)bits;
}
#define LOAD(type, address, i) *pointer_to<type>(address, i)
#define LOAD_CONSTANT(type, address, i) load_constant(pointer_to<type>(address, i))
#define STORE(type, address, i, v) *pointer_to<type>(address, i) = v

inline int thread_id() {
  __builtin_assume(threadIdx.x < THREADS);
  return threadIdx.x;
}
inline int block_id() { return FOLDS_BLOCKS ? blockIdx.y * gridDim.x + blockIdx.x : blockIdx.x; }
inline int global_id() { return block_id() * THREADS + thread_id(); }

#define shuffle_xor(value, mask) __shfl_xor_sync(~0u, value, mask)

// A kernel that spills is compiled again, for fewer blocks at once.
#define BLOCKS_AT_ONCE \
  (NEEDS_REGISTERS && RESIDENT_BLOCKS > 1 ? RESIDENT_BLOCKS * 2 / 3 : RESIDENT_BLOCKS)
#define ENTRY_POINT                                                                          \
  extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE) entry(Arguments) { \
    if (!FOLDS_BLOCKS || block_id() < NUMBER(0)) kernel();                                   \
  }
