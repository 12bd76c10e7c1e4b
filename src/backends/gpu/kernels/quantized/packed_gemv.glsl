// A few rows times packed weights. Each weight is used only a few times, so this is bound by
// memory, and needs many loads in flight. A thread loads *chunks* of WORDS words, each within one
// block of the matrix, for TURNS places along the depth and THREAD_FILTERS filters at once.
//
// The trap is the rows: a chunk of 16 bytes meets up to 128 bytes of each. If all threads of a
// subgroup went along one filter, those loads would cost more than the weights. So only four
// neighbours do, and the next four take the next filter, with the same part of the rows. SLICES
// such fours share a filter's depth, and add their sums in a fixed order.

#include "packed_matrix.glsl"

const int CHUNK = WORDS * PER_WORD;
const int CHUNKS = (DEPTH + CHUNK - 1) / CHUNK;
const int BLOCKS = (DEPTH + BLOCK - 1) / BLOCK;
const int LANES = 4 * SLICES;
const int GROUPS = THREADS / LANES;
const int TILE_FILTERS = GROUPS * THREAD_FILTERS;
const int TILE = TILE_ROWS * TILE_FILTERS;

shared float slice_sums[SLICES * TILE];

inline uvec4 read_chunk(int column, int chunk) {
  int at = column * (BLOCKS * BLOCK / PER_WORD * 4) + chunk * WORDS * 4;
#if WORDS == 4
  return load_words_codes(at);
#else
  return uvec4(load_word_codes(at), load_word_codes(at + 4 * (WORDS - 1)), 0u, 0u);
#endif
}

// Four elements of a row, which are 0 past its end.
inline vec4 read_row(int row, int k) {
  int at = min(row, ROWS - 1) * DEPTH + k;
  if (DEPTH % 4 == 0) return DEPTH % CHUNK == 0 || k < DEPTH ? load4_x(at) : vec4(0.0f);
  vec4 quad;
  UNROLL for (int j = 0; j < 4; ++j) quad[j] = k + j < DEPTH ? load_x(at + j) : 0.0f;
  return quad;
}

inline void kernel() {
  int row_tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  int first_row = modulo(block_id(), row_tiles) * TILE_ROWS;
  int first_column = quotient(block_id(), row_tiles) * TILE_FILTERS;
  int group = modulo(thread_id() >> 2, GROUPS);
  int slice = quotient(thread_id(), 4 * GROUPS);
  int lane = 4 * slice + (thread_id() & 3);

  float sums[TILE_ROWS][THREAD_FILTERS];
  UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
    UNROLL for (int f = 0; f < THREAD_FILTERS; ++f) sums[r][f] = 0.0f;
  }
  NO_UNROLL for (int first = lane; first < CHUNKS; first += TURNS * LANES) {
    uvec4 words[TURNS][THREAD_FILTERS];
    float scales[TURNS][THREAD_FILTERS];
    uint zeros[TURNS][THREAD_FILTERS];
    UNROLL for (int t = 0; t < TURNS; ++t) {
      int chunk = min(first + t * LANES, CHUNKS - 1);
      UNROLL for (int f = 0; f < THREAD_FILTERS; ++f) {
        int column = min(first_column + f * GROUPS + group, FILTERS - 1);
        int block = column * BLOCKS + quotient(chunk, BLOCK / CHUNK);
        words[t][f] = read_chunk(column, chunk);
        scales[t][f] = load_scales(block);
        zeros[t][f] = zero_point(block);
      }
    }
    UNROLL for (int t = 0; t < TURNS; ++t) {
      // A turn past the end repeats the last chunk, since a branch would delay its loads.
      int chunk = min(first + t * LANES, CHUNKS - 1);
      UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
        UNROLL for (int f = 0; f < THREAD_FILTERS; ++f) {
          vec4 parts = vec4(0.0f);
          UNROLL for (int i = 0; i < CHUNK; i += 4) {
            vec4 weights;
            UNROLL for (int j = 0; j < 4; ++j) {
              weights[j] = centered_code(words[t][f][i / PER_WORD], i % PER_WORD + j, zeros[t][f]);
            }
            parts = fma(read_row(first_row + r, chunk * CHUNK + i), weights, parts);
          }
          float sum = (parts.x + parts.y + (parts.z + parts.w)) * scales[t][f];
          sums[r][f] += first + t * LANES < CHUNKS ? sum : 0.0f;
        }
      }
    }
  }

  UNROLL for (int r = 0; r < TILE_ROWS; ++r) {
    UNROLL for (int f = 0; f < THREAD_FILTERS; ++f) {
      float sum = sums[r][f];
      sum += shuffle_xor(sum, 1);
      sum += shuffle_xor(sum, 2);
      if ((lane & 3) == 0) slice_sums[slice * TILE + r * TILE_FILTERS + f * GROUPS + group] = sum;
    }
  }
  barrier();
  for (int i = thread_id(); i < TILE; i += THREADS) {
    int row = first_row + quotient(i, TILE_FILTERS);
    int column = first_column + modulo(i, TILE_FILTERS);
    if (row >= ROWS || column >= FILTERS) continue;
    float sum = 0.0f;
    UNROLL for (int s = 0; s < SLICES; ++s) sum += slice_sums[s * TILE + i];
#if HAS_BIAS
    sum += load_bias(column);
#endif
    finish(row * FILTERS + column, sum);
  }
}
