// A convolution of bytes as a tiled product, whose one instruction adds four products of bytes. A
// block copies TILE_QUADS *quads*, of 16 bytes, for each of its pixels and filters into shared
// memory, and each thread keeps the sums of THREAD_ROWS pixels by four filters. The next quads are
// read while these are multiplied. In a small layer, SLICES groups of threads share the depth.
//
// Along the depth come the taps, and in each the CHANNELS of one group, padded with zeros to whole
// words. So a word never holds two taps.

#include "integer_layer.glsl"

const int CHANNEL_WORDS = (CHANNELS + 3) / 4;
const int DEPTH_WORDS = KERNEL_H * KERNEL_W * CHANNEL_WORDS;
const int DEPTH_QUADS = (DEPTH_WORDS + 3) / 4;
const int ROW_LANES = TILE_ROWS / THREAD_ROWS;
const int COLUMN_LANES = TILE_COLUMNS / 4;
const int LANES = ROW_LANES * COLUMN_LANES;
const int SLICES = THREADS / LANES;
const int LINES_READ = THREADS / TILE_QUADS;  // In one turn of the block
const int ROW_TURNS = TILE_ROWS / LINES_READ;
const int PITCH = TILE_QUADS + 1;  // Odd, so that neighbouring lanes use different banks

shared uvec4 row_tile[TILE_ROWS * PITCH];
shared uvec4 column_tile[TILE_COLUMNS * PITCH];
shared ivec4 slice_sums[SLICES > 1 ? THREADS * THREAD_ROWS : 1];

inline int dot_bytes(uint a, uint b, int sum) {
#if defined(CUDA) && __CUDA_ARCH__ >= 610
  return __dp4a(int(a), int(b), sum);
#else
  int products = 0;
  UNROLL for (int i = 0; i < 4; ++i) products += signed_byte(a, i) * signed_byte(b, i);
  return int(uint(sum) + uint(products));
#endif
}

// A quad of a window, as signed bytes. `first` is the group's first channel.
inline uvec4 read_window(ivec4 window, int first, int quad, uint zero) {
  uint padding = zero * 0x01010101u;
  uvec4 words = uvec4(0u);
  if (quad >= DEPTH_QUADS) return words;
#if CHANNELS % 16 == 0
  int at = tap_start(window, quotient(quad, CHANNELS / 16));
  words = at < 0 ? uvec4(padding) : load_words_x(at + first + 16 * modulo(quad, CHANNELS / 16));
  UNROLL for (int i = 0; i < 4; ++i) words[i] ^= TOP_BITS;
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    int word = 4 * quad + i;
    if (word >= DEPTH_WORDS) continue;
    int at = tap_start(window, quotient(word, CHANNEL_WORDS));
    int channel = 4 * modulo(word, CHANNEL_WORDS);
#if CHANNELS % 4 == 0
    words[i] = (at < 0 ? padding : load_word_x(at + first + channel)) ^ TOP_BITS;
#else
    UNROLL for (int j = 0; j < 4; ++j) {
      if (channel + j < CHANNELS)
        words[i] |= ((at < 0 ? zero : load_x(at + first + channel + j)) ^ 128u) << (8 * j);
    }
#endif
  }
#endif
  return words;
}

inline void kernel() {
  const int across = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS;
  int first_column = modulo(block_id(), across) * TILE_COLUMNS;
  int group = modulo(quotient(block_id(), across), FILTERS / COLUMNS);
  int first_row = quotient(block_id(), across * (FILTERS / COLUMNS)) * TILE_ROWS;
  uint zero = load_zero_point(0);

  // What this thread reads. Past an edge it repeats the last row or column.
  int quad = modulo(thread_id(), TILE_QUADS);
  int line = quotient(thread_id(), TILE_QUADS);
  bool reads_weights = line < TILE_COLUMNS;
  int weights_at = (group * COLUMNS + min(first_column + line, COLUMNS - 1)) * DEPTH_QUADS;
  ivec4 windows[ROW_TURNS];
  UNROLL for (int t = 0; t < ROW_TURNS; ++t) {
    windows[t] = window_of(min(first_row + t * LINES_READ + line, ROWS - 1));
  }
  uvec4 row_quads[ROW_TURNS];
  uvec4 column_quad;
#define READ_TILES(first)                                                                 \
  UNROLL for (int t = 0; t < ROW_TURNS; ++t) {                                            \
    row_quads[t] = read_window(windows[t], group * CHANNELS, (first) + quad, zero);       \
  }                                                                                       \
  column_quad = reads_weights && (first) + quad < DEPTH_QUADS                             \
                    ? load4_weights(4 * (weights_at + (first) + quad))                    \
                    : uvec4(0u);
  READ_TILES(0)

  int column_lane = modulo(thread_id(), COLUMN_LANES);
  int row_lane = modulo(quotient(thread_id(), COLUMN_LANES), ROW_LANES);
  int slice = quotient(thread_id(), LANES);
  int column = first_column + 4 * column_lane;
  Filters filters = filters_from(group * COLUMNS + column);
  ivec4 sums[THREAD_ROWS];
  int row_sums[THREAD_ROWS];
  UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
    sums[r] = ivec4(0);
    row_sums[r] = 0;
  }

  NO_UNROLL for (int first = 0; first < DEPTH_QUADS; first += TILE_QUADS) {
    UNROLL for (int t = 0; t < ROW_TURNS; ++t) {
      row_tile[(t * LINES_READ + line) * PITCH + quad] = row_quads[t];
    }
    if (reads_weights)
      column_tile[((line & 3) * COLUMN_LANES + (line >> 2)) * PITCH + quad] = column_quad;
    barrier();
    if (first + TILE_QUADS < DEPTH_QUADS) {
      READ_TILES(first + TILE_QUADS)
    }
    for (int turn = 0; turn < TILE_QUADS / SLICES; ++turn) {
      int depth = turn * SLICES + slice;
      uvec4 b[4];
      UNROLL for (int c = 0; c < 4; ++c) {
        b[c] = column_tile[(c * COLUMN_LANES + column_lane) * PITCH + depth];
      }
      UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
        uvec4 a = row_tile[(r * ROW_LANES + row_lane) * PITCH + depth];
        UNROLL for (int i = 0; i < 4; ++i) {
          UNROLL for (int c = 0; c < 4; ++c) sums[r][c] = dot_bytes(a[i], b[c][i], sums[r][c]);
          if (HAS_ZERO_POINTS != 0) row_sums[r] = dot_bytes(a[i], 0x01010101u, row_sums[r]);
        }
      }
    }
    barrier();
  }

  UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
    sums[r] = ivec4(uvec4(sums[r]) - uvec4(filters.zero_points) * uint(row_sums[r]));
    if (SLICES > 1) slice_sums[(slice * THREAD_ROWS + r) * LANES + modulo(thread_id(), LANES)] = sums[r];
  }
  if (SLICES > 1) barrier();
  // With slices, the first few each add up one row of every thread's sums.
  UNROLL for (int r = 0; r < (SLICES > 1 ? 1 : THREAD_ROWS); ++r) {
    int row = first_row + (r + slice) * ROW_LANES + row_lane;
    if (slice >= THREAD_ROWS || row >= ROWS || column >= COLUMNS) continue;
    ivec4 total = SLICES > 1 ? ivec4(0) : sums[r];
    UNROLL for (int s = 0; s < (SLICES > 1 ? SLICES : 0); ++s) {
      total = wrapping_sum(total, slice_sums[s * THREAD_ROWS * LANES + thread_id()]);
    }
    store_results(filters, row * FILTERS + group * COLUMNS + column, COLUMNS - column, total);
  }
}
