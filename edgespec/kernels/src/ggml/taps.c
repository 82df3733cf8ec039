// Copying out the inputs of three layers, for an EAGLE-3 head.
#include "hook.h"
#include <stdio.h>
#include <string.h>

// Each pass then fills `features`, [token][tap][width]. With NULL, it stops.
EXPORT void es_set_taps(hook *h, const int32_t layers[TAPS], int width, float *features) {
  h->taps.width = width, h->taps.features = features;
  for (int tap = 0; features && tap < TAPS; tap++) // llama.cpp's name for the output of the layer before
    snprintf(h->taps.names[tap], sizeof h->taps.names[tap], "l_out-%d", (int)layers[tap] - 1);
}

static bool feeds_tap(const layer_taps *taps, int tap, const tensor *node) {
  return taps->features && strcmp(node->name, taps->names[tap]) == 0 && node->type == TYPE_F32 &&
         node->shape[0] == taps->width && node->shape[2] * node->shape[3] == 1;
}

bool is_tapped(const layer_taps *taps, const tensor *node) {
  for (int tap = 0; tap < TAPS; tap++)
    if (feeds_tap(taps, tap, node))
      return true;
  return false;
}

void copy_tapped(const layer_taps *taps, const tensor *node) {
  size_t width = (size_t)taps->width;
  for (int tap = 0; tap < TAPS; tap++)
    for (size_t token = 0; feeds_tap(taps, tap, node) && token < (size_t)node->shape[1]; token++)
      memcpy(taps->features + (token * TAPS + (size_t)tap) * width, (char *)node->data + token * node->strides[1],
             width * sizeof(float));
}
