/* The C API. No function aborts or lets an exception out, and one that fails leaves its results untouched. */
#ifndef TERCEL_C_H
#define TERCEL_C_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

#include "tercel/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tercel_status {
  TERCEL_OK = 0,
  TERCEL_INVALID_MODEL = 1,  /* The file can't be read, or is not a well-formed model. */
  TERCEL_UNSUPPORTED = 2,    /* The model uses something that Tercel can't run. */
  TERCEL_INVALID_INPUT = 3,  /* An argument or an input doesn't fit the model. */
  TERCEL_LIMIT_EXCEEDED = 4, /* A size is beyond a limit, or beyond what the machine can hold. */
  TERCEL_INTERNAL_ERROR = 5, /* A fault of Tercel's. */
  TERCEL_CANCELLED = 6       /* The run was cancelled, or its time ran out. */
} tercel_status;

/* One of the constants below. */
typedef int32_t tercel_dtype;
enum {
  TERCEL_FLOAT32,
  TERCEL_FLOAT64,
  TERCEL_FLOAT16,
  TERCEL_BFLOAT16,
  TERCEL_INT8,
  TERCEL_INT16,
  TERCEL_INT32,
  TERCEL_INT64,
  TERCEL_UINT8,
  TERCEL_UINT16,
  TERCEL_UINT32,
  TERCEL_UINT64,
  TERCEL_BOOL,
  TERCEL_COMPLEX64
};

/* A view of a dense, row-major array. */
typedef struct tercel_tensor {
  tercel_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const void* data;
  size_t byte_size; /* Of `data`. It must be what the type and the shape need. */
} tercel_tensor;

/* What a model declares about an input or an output. */
typedef struct tercel_tensor_info {
  const char* name;
  tercel_dtype dtype;
  size_t rank;
  const int64_t* shape; /* -1 where a size is only known when the model runs. */
  /* An integer stands for scale * (integer - zero point). There are none, one, or one for each index of the axis. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t quantized_axis;
} tercel_tensor_info;

/* A trained network. It never changes, and any number of threads may share it. */
typedef struct tercel_model tercel_model;
/* The working memory, state and threads that run a model, for one thread at a time. It may outlive its model. */
typedef struct tercel_session tercel_session;

/* The message of this thread's latest failure, until its next. */
TERCEL_API const char* tercel_last_error(void);
/* "major.minor.patch" */
TERCEL_API const char* tercel_version(void);
/* Changes one of the limits of docs/reliability.md, for the whole process. */
TERCEL_API tercel_status tercel_set_limit(const char* name, int64_t value);

/* Maps a file of any supported format. It must not be changed in place while the model or a session of it lives. */
TERCEL_API tercel_status tercel_model_load(const char* path, tercel_model** model);
/* Reads a copy of the bytes. */
TERCEL_API tercel_status tercel_model_from_bytes(const void* bytes, size_t size, tercel_model** model);
/* Takes NULL too, as tercel_session_free does. */
TERCEL_API void tercel_model_free(tercel_model* model);

/* The name of one of the model's signatures; NULL after the last. Below, a NULL signature is the main graph. */
TERCEL_API const char* tercel_model_signature(const tercel_model* model, size_t index);
/* These lists belong to the model. */
TERCEL_API tercel_status tercel_model_inputs(const tercel_model* model, const char* signature,
                                             const tercel_tensor_info** infos, size_t* count);
TERCEL_API tercel_status tercel_model_outputs(const tercel_model* model, const char* signature,
                                              const tercel_tensor_info** infos, size_t* count);

/* `threads` includes the caller's. */
TERCEL_API tercel_status tercel_session_create(const tercel_model* model, int threads, tercel_session** session);
TERCEL_API void tercel_session_free(tercel_session* session);

/* Tensors are in the model's order. The outputs belong to the session until its next run, which may take them as
   inputs. `output_count` may be NULL. */
TERCEL_API tercel_status tercel_session_run(tercel_session* session, const char* signature, const tercel_tensor* inputs,
                                            size_t input_count, const tercel_tensor** outputs, size_t* output_count);
/* Gives the model's variables and recurrent state their first values again. */
TERCEL_API tercel_status tercel_session_reset(tercel_session* session);
/* Ends the run in progress, if there is one, soon. Any thread may call it. */
TERCEL_API tercel_status tercel_session_cancel(tercel_session* session);
/* Each later run is cancelled once it has taken this long. INFINITY lifts that again. */
TERCEL_API tercel_status tercel_session_set_timeout(tercel_session* session, double seconds);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
