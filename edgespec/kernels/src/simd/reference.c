// The kernels in plain C, on weights as the file stores them. This file defines the right answer.
#include "kernels.h"
#include <math.h>
#include <string.h>

static float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float half_to_float(uint16_t half) {
  uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
  float size = exponent == 0    ? (float)fraction * 0x1p-24f
               : exponent == 31 ? (fraction ? NAN : INFINITY)
                                : float_from_bits((exponent + 112) << 23 | fraction << 13);
  return half >> 15 ? -size : size;
}

static uint16_t bits_at(const uint8_t *bytes) { return (uint16_t)(bytes[0] | bytes[1] << 8); }
static float half_at(const uint8_t *bytes) { return half_to_float(bits_at(bytes)); }

static float float_weight(int type, const uint8_t *block, int i) {
  if (type == TYPE_F16)
    return half_at(block + 2 * i);
  if (type == TYPE_BF16)
    return float_from_bits((uint32_t)bits_at(block + 2 * i) << 16);
  return float_from_bits(bits_at(block + 4 * i) | (uint32_t)bits_at(block + 4 * i + 2) << 16);
}

// Weight i of a group, as an unsigned number before centring.
static int stored_number(int type, const uint8_t *block, int group, int i) {
  format f = format_of(type);
  const uint8_t *body = block + f.words_at;
  switch (type) {
  case TYPE_Q4_0:
  case TYPE_Q4_1:
    return body[i % 16] >> (i / 16 * 4) & 15;
  case TYPE_Q5_0:
  case TYPE_Q5_1:
    return (body[4 + i % 16] >> (i / 16 * 4) & 15) | (body[i / 8] >> (i % 8) & 1) << 4;
  case TYPE_Q8_0:
    return (int8_t)body[i] + 128;
  case TYPE_IQ4_NL:
    return IQ4_VALUES[body[i % 16] >> (i / 16 * 4) & 15] + 128;
  case TYPE_IQ4_XS:
    return IQ4_VALUES[body[4 + group * 16 + i % 16] >> (i / 16 * 4) & 15] + 128;
  case TYPE_Q3_K:
    return (body[32 + group / 4 * 32 + i] >> (group % 4 * 2) & 3) | (body[i] >> group & 1) << 2;
  case TYPE_Q4_K:
    return body[12 + group / 2 * 32 + i] >> (group % 2 * 4) & 15;
  case TYPE_Q5_K:
    return (body[44 + group / 2 * 32 + i] >> (group % 2 * 4) & 15) | (body[12 + i] >> group & 1) << 4;
  default: // Q6_K
    return (body[group / 4 * 64 + group % 2 * 32 + i] >> (group / 2 % 2 * 4) & 15) |
           (body[128 + group / 4 * 32 + i] >> (group % 4 * 2) & 3) << 4;
  }
}

// In a block of several groups, the small integer that multiplies the block's scale, or with `which` its second factor.
static int group_multiplier(int type, const uint8_t *block, int group, int which) {
  int half = 2 * group + which;
  switch (type) {
  case TYPE_IQ4_XS:
    return ((block[4 + group / 2] >> (group % 2 * 4) & 15) | (bits_at(block + 2) >> (2 * group) & 3) << 4) - 32;
  case TYPE_Q3_K:
    return ((block[96 + half % 8] >> (half / 8 * 4) & 15) | (block[104 + half % 4] >> (half / 4 * 2) & 3) << 4) - 32;
  case TYPE_Q6_K:
    return (int8_t)block[192 + half];
  default: { // Q4_K and Q5_K
    int first = block[4 + 4 * which + group % 4];
    return group < 4 ? first & 63 : (block[8 + group] >> (4 * which) & 15) | first >> 6 << 4;
  }
  }
}

// A group's scale, and its shift or its second half's scale.
static void group_factors(int type, const uint8_t *block, int group, float factors[2]) {
  format f = format_of(type);
  factors[0] = half_at(block + f.halves_at);
  factors[1] = f.decoding == DECODE_SHIFTED ? half_at(block + f.halves_at + 2) : factors[0];
  for (int which = 0; which < 2 && f.groups > 1; which++) {
    float multiplier = (float)group_multiplier(type, block, group, which);
    factors[which] *= which && f.decoding == DECODE_SHIFTED ? -multiplier : multiplier;
  }
}

void decode_block(int type, const uint8_t *block, float *weights) {
  format f = format_of(type);
  for (int i = 0; f.decoding == DECODE_FLOAT && i < FLOAT_GROUP; i++)
    weights[i] = float_weight(type, block, i);
  for (int group = 0; f.decoding != DECODE_FLOAT && group < f.groups; group++) {
    float factors[2];
    group_factors(type, block, group, factors);
    float shift = f.decoding == DECODE_SHIFTED ? factors[1] : 0;
    for (int i = 0; i < QUANT_GROUP; i++) {
      float scale = factors[f.decoding == DECODE_HALVED ? i / 16 : 0];
      *weights++ = scale * (float)(stored_number(type, block, group, i) - f.centre) + shift;
    }
  }
}

static float add_group(int type, const uint8_t *block, int group, const input_group *input, float total) {
  format f = format_of(type);
  if (f.decoding == DECODE_FLOAT) {
    float sum = float_weight(type, block, 0) * input->values[0];
    for (int i = 1; i < FLOAT_GROUP; i++)
      sum = fmaf(float_weight(type, block, i), input->values[i], sum);
    return total + sum;
  }
  int dots[2] = {0, 0};
  for (int i = 0; i < QUANT_GROUP; i++)
    dots[i / 16] += (stored_number(type, block, group, i) - f.centre) * input->q[i];
  float factors[2];
  group_factors(type, block, group, factors);
  if (f.decoding == DECODE_HALVED)
    return fmaf(fmaf((float)dots[1], factors[1], (float)dots[0] * factors[0]), input->scale, total);
  total = fmaf((float)(dots[0] + dots[1]), factors[0] * input->scale, total);
  return f.decoding == DECODE_SHIFTED ? fmaf(factors[1], input->total, total) : total;
}

static void multiply(int type, const char *row, int row_count, int columns, const input_group *inputs,
                     int tokens, float *out, size_t out_stride) {
  (void)row_count;
  format f = format_of(type);
  for (int token = 0; token < tokens; token++) {
    float total = 0;
    for (int g = 0; g < columns / group_length(f); g++) {
      const uint8_t *block = (const uint8_t *)row + (size_t)(g / f.groups) * block_bytes(f);
      total = add_group(type, block, g % f.groups, inputs + g * tokens + token, total);
    }
    out[(size_t)token * out_stride] = total;
  }
}

static void prepare(int type, const float *input, int count, input_group *groups, int token, int tokens) {
  format f = format_of(type);
  for (int g = 0; g < count; g++, input += group_length(f)) {
    input_group *group = groups + g * tokens + token;
    if (f.decoding == DECODE_FLOAT) {
      memcpy(group->values, input, sizeof group->values);
      continue;
    }
    float largest = 0;
    for (int i = 0; i < QUANT_GROUP; i++)
      largest = fmaxf(largest, fabsf(input[i]));
    float gain = largest > SMALLEST_INPUT ? 127 / largest : 0;
    int32_t sums[2] = {0, 0};
    for (int i = 0; i < QUANT_GROUP; i++)
      sums[i / 16] += group->q[i] = (int8_t)lrintf(input[i] * gain);
    group->scale = largest * (1.0f / 127);
    set_input_sums(group, f.decoding, f.centre, sums[0], sums[1]);
  }
}

float reference_exp(float x) {
  static const float series[] = EXP_SERIES;
  if (!(x >= EXP_FLOOR))
    return 0;
  long power = lrintf(x * LOG2_E);
  float rest = fmaf((float)power, -LN_2, x), sum = series[0];
  for (int i = 1; i < EXP_TERMS; i++)
    sum = fmaf(sum, rest, series[i]);
  return ldexpf(sum, (int)power);
}

static void narrow(const float *values, int count, uint16_t *halves) {
  for (int i = 0; i < count; i++) {
    float size = fminf(fabsf(values[i]), 65536);
    // In units of the last place, a carry out of the fraction moves on into the exponent by itself.
    int exponent = size < 0x1p-14f ? -14 : ilogbf(size);
    long bits = isnan(values[i]) ? 0x7E00 : (exponent + 14) * 1024 + lrintf(ldexpf(size, 10 - exponent));
    halves[i] = (uint16_t)(bits | (signbit(values[i]) ? 0x8000 : 0));
  }
}

static void attend_one(const attention *a, int query, int head, float *scores) {
  const uint16_t *mask = a->mask + (size_t)query * (size_t)a->columns;
  const float *q = a->queries + (size_t)query * a->query_stride + (size_t)head * a->head_stride;
  size_t kv_head = (size_t)(head / (a->heads / a->kv_heads)), kv_heads = (size_t)a->kv_heads;
  size_t key_size = (size_t)a->key_size, value_size = (size_t)a->value_size;
  float sink = a->sinks ? a->sinks[head] : -INFINITY, top = sink;
  for (int c = 0; c < a->columns; c++) {
    if (mask[c] == MASK_HIDDEN)
      continue;
    float score = 0;
    for (size_t i = 0; i < key_size; i++) {
      size_t at = key_offset(kv_heads * key_size, (size_t)(a->first_cell + c), kv_head * key_size + i);
      score = fmaf(q[i] * a->scale, half_to_float(a->keys[at]), score);
    }
    scores[c] = a->softcap != 0 ? a->softcap * tanhf(score / a->softcap) : score;
    top = fmaxf(top, scores[c]);
  }
  float *out = a->out + (size_t)(query * a->heads + head) * (size_t)a->value_size;
  memset(out, 0, sizeof *out * (size_t)a->value_size);
  int64_t total = lrintf(reference_exp(sink - top) * WEIGHT_UNIT);
  for (int c = 0; c < a->columns; c++) {
    if (mask[c] == MASK_HIDDEN)
      continue;
    float weight = reference_exp(scores[c] - top);
    total += lrintf(weight * WEIGHT_UNIT);
    for (size_t i = 0; i < value_size; i++) {
      size_t at = value_offset(kv_heads * value_size, (size_t)(a->first_cell + c), kv_head * value_size + i);
      out[i] = fmaf(weight, half_to_float(a->values[at]), out[i]);
    }
  }
  for (int i = 0; i < a->value_size; i++)
    out[i] *= total ? WEIGHT_UNIT / (float)total : 0;
}

static void attend(const attention *a, attention_part part, float *scratch) {
  int sharing = a->heads / a->kv_heads;
  for (int head = 0; head < part.kv_heads * sharing; head++)
    for (int query = 0; query < part.queries; query++)
      attend_one(a, part.first_query + query, part.first_kv_head * sharing + head, scratch);
}

const kernel_set reference_kernels = {
    .name = "reference", .panel_rows = 1, .prepare = prepare, .multiply = multiply, .attend = attend,
    .narrow = narrow};
