"""Runs TensorFlow's operators in one worker process, started on first use.

TensorFlow takes seconds to import, and its threads and symbols suit neither a fork nor LiteRT in the same process.

    [y] = raw_op("AsString", input=x, precision=2)
    q, low, high = raw_op("QuantizeV2", input=x, min_range=-1.0, max_range=1.0, T="quint8")
    [x] = raw_op("Dequantize", input=Quantized(q), min_range=low, max_range=high)
"""

import atexit
import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Quantized(NamedTuple):
    """Integers that TensorFlow is to see as quint8, qint32 and so on."""

    values: np.ndarray


class TensorFlowError(Exception):
    pass


def raw_op(operator, /, **arguments):
    """The results of `tf.raw_ops.<operator>`, as a list of arrays. Quantized ones come back as plain integers."""
    return _ask(operator, arguments)


def in_tensorflow(function, /, **arguments):
    """The results of `function(tf, **arguments)`, as a flat list of arrays. It must be in a module of `support`."""
    return _ask(function, arguments)


def _ask(operator, arguments):
    worker = _worker()
    pickle.dump((operator, arguments), worker.stdin)
    worker.stdin.flush()
    results, complaint = pickle.load(worker.stdout)
    if complaint is not None:
        raise TensorFlowError(complaint)
    return results


@functools.cache
def _worker():
    # oneDNN's replacements round differently from the kernels that define the operators.
    settings = {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", f"import {__name__} as oracle; oracle.serve()"]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | settings)
    atexit.register(worker.communicate)
    return worker


def serve():
    """The worker's loop, until its input ends."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    import tensorflow as tf

    def to_tensor(argument):
        if isinstance(argument, Quantized):
            return tf.bitcast(argument.values, "q" + argument.values.dtype.name)
        return [to_tensor(item) for item in argument] if isinstance(argument, list) else argument

    def to_array(tensor):
        plain = tf.bitcast(tensor, tensor.dtype.name[1:]) if tensor.dtype.is_quantized else tensor
        return np.asarray(plain.numpy(), object if tensor.dtype == tf.string else None)

    while sys.stdin.buffer.peek(1):
        operator, arguments = pickle.load(sys.stdin.buffer)
        try:
            function = functools.partial(operator, tf) if callable(operator) else getattr(tf.raw_ops, operator)
            results = function(**{name: to_tensor(value) for name, value in arguments.items()})
            answer = [to_array(tensor) for tensor in tf.nest.flatten(results)], None
        except Exception as error:
            answer = None, f"{operator}: {error}"
        pickle.dump(answer, answers)
        answers.flush()
