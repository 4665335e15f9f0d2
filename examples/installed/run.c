/* Draws a 1 for the digit classifier, and prints what it makes of that. Usage: run_from_c digits.onnx */
#include <stdio.h>
#include <tercel/c.h>

int main(int argc, char** argv) {
  float pixels[28][28] = {{0}};
  for (int y = 4; y < 24; ++y) pixels[y][13] = pixels[y][14] = 1;
  const int64_t shape[] = {1, 1, 28, 28};
  const tercel_tensor image = {TERCEL_FLOAT32, 4, shape, pixels, sizeof(pixels)};

  tercel_model* model = NULL;
  tercel_session* session = NULL;
  const tercel_tensor* outputs = NULL;
  tercel_status status = tercel_model_load(argc > 1 ? argv[1] : "digits.onnx", &model);
  if (status == TERCEL_OK) status = tercel_session_create(model, 1, &session);
  if (status == TERCEL_OK) status = tercel_session_run(session, NULL, &image, 1, &outputs, NULL);

  if (status == TERCEL_OK) {
    const float* probabilities = outputs[0].data;
    int best = 0;
    for (int digit = 1; digit < 10; ++digit) best = probabilities[digit] > probabilities[best] ? digit : best;
    printf("%d\n", best);
  } else {
    fprintf(stderr, "error: %s\n", tercel_last_error());
  }
  tercel_session_free(session);
  tercel_model_free(model);
  return status != TERCEL_OK;
}
