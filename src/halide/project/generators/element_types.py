"""Halide's types under NumPy's names."""

import halide as hl

float16, float32, float64 = hl.Float(16), hl.Float(32), hl.Float(64)
bfloat16 = hl.BFloat(16)
int8, int16, int32, int64 = hl.Int(8), hl.Int(16), hl.Int(32), hl.Int(64)
uint8, uint16, uint32, uint64 = hl.UInt(8), hl.UInt(16), hl.UInt(32), hl.UInt(64)
boolean = hl.Bool()
complex64 = uint64  # It is only ever moved.
