// The kernels' language, for Vulkan. It is GLSL, so this only adds the few names that also have a
// meaning in CUDA. cuda.cuh defines the same names.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_shuffle : require

#ifdef KEEPS_NAN
// Without this mode, SignedZeroInfNanPreserve, a driver may assume that no float is NaN or infinite.
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4466], 4461, 32);
#endif

// The compiler defines VULKAN.
#define inline
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]
#define INOUT(type) inout type

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Arguments {
  uint64_t addresses[ADDRESSES];
  int numbers[NUMBERS];
}
arguments;
#define ADDRESS(k) arguments.addresses[k]
#define NUMBER(k) arguments.numbers[k]

// An index counts scalars, also for a vector. The sum has 64 bits, which an array's need not have.
#define POINTER_TO(type, alignment, step)                                                     \
  layout(buffer_reference, std430, buffer_reference_align = alignment) buffer Pointer_##type { \
    type value;                                                                                \
  };                                                                                           \
  Pointer_##type pointer_##type(uint64_t address, int i) {                                     \
    return Pointer_##type(address + uint64_t(uint(i)) * step);                                 \
  }
POINTER_TO(int8_t, 1, 1ul)
POINTER_TO(uint8_t, 1, 1ul)
POINTER_TO(int16_t, 2, 2ul)
POINTER_TO(uint16_t, 2, 2ul)
POINTER_TO(int, 4, 4ul)
POINTER_TO(uint, 4, 4ul)
POINTER_TO(float, 4, 4ul)
POINTER_TO(int64_t, 8, 8ul)
POINTER_TO(uint64_t, 8, 8ul)
POINTER_TO(ivec4, 16, 4ul)
POINTER_TO(uvec4, 16, 4ul)
POINTER_TO(vec4, 16, 4ul)
#define LOAD(type, address, i) pointer_##type(address, i).value
#define LOAD_CONSTANT LOAD
#define STORE(type, address, i, v) pointer_##type(address, i).value = v

// Mesa 22.3 compares wrongly with an int that was widened to 64 bits, unless it was built of halves.
int64_t to_int64(int x) { return packInt2x32(ivec2(x, x >> 31)); }
int64_t to_int64(uint x) { return int64_t(x); }
int64_t to_int64(int64_t x) { return x; }
int64_t to_int64(uint64_t x) { return int64_t(x); }
int64_t to_int64(float x) { return int64_t(x); }
int64_t to_int64(bool x) { return int64_t(x); }
#define int64_t(x) to_int64(x)

int thread_id() { return int(gl_LocalInvocationID.x); }
#if FOLDS_BLOCKS
int block_id() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
#else
int block_id() { return int(gl_WorkGroupID.x); }
#endif
int global_id() { return block_id() * THREADS + thread_id(); }

// The value of thread `thread_id() ^ mask`, for a mask below SUBGROUP. All threads of the block
// must make the call.
#define shuffle_xor(value, mask) subgroupShuffleXor(value, uint(mask))

#define ENTRY_POINT                                           \
  void main() {                                               \
    if (FOLDS_BLOCKS == 0 || block_id() < NUMBER(0)) kernel(); \
  }
