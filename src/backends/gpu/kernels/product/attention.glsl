// softmax(SCALE * queries * keys + mask) * values, without storing the scores, which grow with the
// square of the sequence. A block takes some queries of one head through the keys, a tile at a
// time. It keeps a running maximum and sum for each query, and rescales what it has summed when the
// maximum grows (Dao et al., FlashAttention, 2022).
//
// LANES neighbouring threads share THREAD_QUERIES queries. In the first product each of them takes
// four keys, and in the second some quads of the result's columns.
//
// With few queries, as in a language model's step, the keys are split over blocks too. Each then
// stores its maximum and its sum beside its result, for merge_attention.glsl.
//
// The trap is a query whose scores so far are all minus infinity, since that minus itself is NaN. So
// the maximum starts at the lowest finite float.

#include "attention_result.glsl"

const int TILE_QUERIES = THREADS / LANES * THREAD_QUERIES;
const int TILE_KEYS = 4 * LANES;
const int DEPTH_QUADS = (DEPTH + 3) / 4;
const int WIDEST = DEPTH_QUADS > COLUMN_QUADS ? DEPTH_QUADS : COLUMN_QUADS;
const int PITCH = WIDEST | 1;  // Odd, so that neighbouring lanes use different banks
const int THREAD_QUADS = (COLUMN_QUADS + LANES - 1) / LANES;
const int STAGED = (TILE_KEYS * WIDEST + THREADS - 1) / THREADS;

shared vec4 query_tile[TILE_QUERIES * PITCH];
shared vec4 tile[TILE_KEYS * PITCH];  // The keys, and then the values
shared vec4 weights[TILE_QUERIES * (LANES + 1)];

// Declares a function that reads quad `i` of the tile whose first row is `first`. What lies outside
// the matrix is 0.
#define DEFINE_READ(name, load, load4, is_wide, rows, width, row_stride, stride)         \
  inline vec4 name(int start, int first, int i) {                                        \
    int row = first + quotient(i, WIDEST);                                               \
    int column = 4 * modulo(i, WIDEST);                                                  \
    int at = start + row * row_stride + column * stride;                                 \
    vec4 quad = vec4(0.0f);                                                              \
    if (row >= rows || column >= width) return quad;                                     \
    if (is_wide != 0) return load4(at);                                                  \
    UNROLL for (int j = 0; j < 4; ++j) {                                                 \
      if (column + j < width) quad[j] = load(at + j * stride);                           \
    }                                                                                    \
    return quad;                                                                         \
  }
DEFINE_READ(read_query, load_q, load4_q, q_is_wide, QUERIES, DEPTH, q_row_stride, q_stride)
DEFINE_READ(read_key, load_k, load4_k, k_is_wide, KEYS, DEPTH, k_row_stride, k_stride)
DEFINE_READ(read_value, load_v, load4_v, v_is_wide, KEYS, COLUMNS, v_row_stride, v_stride)

inline int tile_at(int i) { return quotient(i, WIDEST) * PITCH + modulo(i, WIDEST); }

#define FOR_STAGED(work)                                       \
  UNROLL for (int turn = 0; turn < STAGED; ++turn) {           \
    int i = turn * THREADS + thread_id();                      \
    if (i < TILE_KEYS * WIDEST) work;                          \
  }

inline void kernel() {
  int tiles = (QUERIES + TILE_QUERIES - 1) / TILE_QUERIES;
  int first_query = modulo(block_id(), tiles) * TILE_QUERIES;
  int split = modulo(quotient(block_id(), tiles), SPLITS);
  int batch = quotient(block_id(), tiles * SPLITS);
  int lane = modulo(thread_id(), LANES);
  int first_row = quotient(thread_id(), LANES) * THREAD_QUERIES;
  int keys = k_start(batch);
  int values = v_start(batch);
  int begin = split * SPLIT_TILES * TILE_KEYS;
  int end = min(begin + SPLIT_TILES * TILE_KEYS, KEYS);

  vec4 staged[STAGED];
  FOR_STAGED(staged[turn] = read_key(keys, begin, i))
  UNROLL for (int first = 0; first < TILE_QUERIES * WIDEST; first += THREADS) {
    int i = first + thread_id();
    if (i < TILE_QUERIES * WIDEST) query_tile[tile_at(i)] = read_query(q_start(batch), first_query, i);
  }

  float most[THREAD_QUERIES];
  float total[THREAD_QUERIES];  // Of this thread's keys
  vec4 sums[THREAD_QUERIES][THREAD_QUADS];
  UNROLL for (int r = 0; r < THREAD_QUERIES; ++r) {
    most[r] = LOWEST;
    total[r] = 0.0f;
    UNROLL for (int c = 0; c < THREAD_QUADS; ++c) sums[r][c] = vec4(0.0f);
  }

  NO_UNROLL for (int first_key = begin; first_key < end; first_key += TILE_KEYS) {
    FOR_STAGED(tile[tile_at(i)] = staged[turn])
    barrier();
    FOR_STAGED(staged[turn] = read_value(values, first_key, i))

    vec4 scores[THREAD_QUERIES];
    vec4 biases[THREAD_QUERIES];
    UNROLL for (int r = 0; r < THREAD_QUERIES; ++r) {
      scores[r] = biases[r] = vec4(0.0f);
#if HAS_MASK
      int row = mask_start(batch) + min(first_query + first_row + r, QUERIES - 1) * MASK_ROW_STRIDE;
      UNROLL for (int j = 0; j < 4; ++j) {
        biases[r][j] = load_mask(row + min(first_key + j * LANES + lane, KEYS - 1) * MASK_STRIDE);
      }
#endif
    }
    for (int d = 0; d < DEPTH_QUADS; ++d) {
      UNROLL for (int j = 0; j < 4; ++j) {
        vec4 key = tile[(j * LANES + lane) * PITCH + d];
        UNROLL for (int r = 0; r < THREAD_QUERIES; ++r) {
          vec4 query = query_tile[(first_row + r) * PITCH + d];
          UNROLL for (int e = 0; e < 4; ++e) scores[r][j] = fma(query[e], key[e], scores[r][j]);
        }
      }
    }

    UNROLL for (int r = 0; r < THREAD_QUERIES; ++r) {
      vec4 score = scores[r] * SCALE + biases[r];
      float highest = most[r];
      UNROLL for (int j = 0; j < 4; ++j) {
        if (first_key + j * LANES + lane < KEYS && score[j] > highest) highest = score[j];
      }
      UNROLL for (int mask = 1; mask < LANES; mask *= 2) highest = max(highest, shuffle_xor(highest, mask));
      float kept = exp(most[r] - highest);
      most[r] = highest;
      total[r] *= kept;
      UNROLL for (int c = 0; c < THREAD_QUADS; ++c) sums[r][c] *= kept;
      UNROLL for (int j = 0; j < 4; ++j) {
        score[j] = first_key + j * LANES + lane < KEYS ? exp(score[j] - highest) : 0.0f;
        total[r] += score[j];
      }
      weights[(first_row + r) * (LANES + 1) + lane] = score;
    }
    barrier();
    FOR_STAGED(tile[tile_at(i)] = staged[turn])
    barrier();
    if (first_key + TILE_KEYS < end) FOR_STAGED(staged[turn] = read_key(keys, first_key + TILE_KEYS, i))

    for (int other = 0; other < LANES; ++other) {
      UNROLL for (int c = 0; c < THREAD_QUADS; ++c) {
        int quad = min(c * LANES + lane, COLUMN_QUADS - 1);
        UNROLL for (int j = 0; j < 4; ++j) {
          vec4 value = tile[(j * LANES + other) * PITCH + quad];
          UNROLL for (int r = 0; r < THREAD_QUERIES; ++r) {
            vec4 weight = weights[(first_row + r) * (LANES + 1) + other];
            sums[r][c] = fma(vec4(weight[j]), value, sums[r][c]);
          }
        }
      }
    }
    barrier();
  }

  UNROLL for (int r = 0; r < THREAD_QUERIES; ++r) {
    UNROLL for (int mask = 1; mask < LANES; mask *= 2) total[r] += shuffle_xor(total[r], mask);
    int query = first_query + first_row + r;
    UNROLL for (int c = 0; c < THREAD_QUADS; ++c) {
      int quad = c * LANES + lane;
      if (query >= QUERIES || quad >= COLUMN_QUADS) continue;
#if IS_PARTIAL
      int at = partial_at(batch, query, split);
      store4_partial(at + 4 * quad, sums[r][c]);
      if (quad == 0) store4_partial(at + 4 * COLUMN_QUADS, vec4(most[r], total[r], 0.0f, 0.0f));
#else
      store_attention(batch, query, quad, sums[r][c], total[r]);
#endif
    }
  }
}
