"""Draws a 1 for the digit classifier, and prints what it makes of that. Usage: python run.py digits.onnx"""

import sys

import numpy as np

import tercel

image = np.zeros((1, 1, 28, 28), np.float32)
image[..., 4:24, 13:15] = 1

session = tercel.Session(tercel.load(sys.argv[1]))
print(session.run({"image": image})["probabilities"].argmax())
