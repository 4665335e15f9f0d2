"""Networks and optimizers in TensorFlow, for `in_tensorflow`. Weights are named and laid out as in `tercel.nn`."""


def _conv(tf, x, weights, name):
    filters = tf.transpose(weights[f"{name}.weight"], (1, 2, 3, 0))
    return tf.nn.conv2d(x, filters, 1, "SAME") + weights[f"{name}.bias"]


def _dense(tf, x, weights, name):
    return tf.matmul(x, weights[f"{name}.weight"], transpose_b=True) + weights[f"{name}.bias"]


def _loss_and_gradients(tf, variables, images, labels):
    with tf.GradientTape() as tape:
        x = images
        for name in ("conv1", "conv2"):
            x = tf.nn.max_pool2d(tf.nn.relu(_conv(tf, x, variables, name)), 2, 2, "VALID")
        x = tf.nn.relu(_dense(tf, tf.reshape(x, (len(images), -1)), variables, "dense1"))
        logits = _dense(tf, x, variables, "dense2")
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    return loss, tape.gradient(loss, list(variables.values()))


def digit_gradients(tf, weights, images, labels):
    """The loss of two convolutions and two dense layers, then its gradients in the order of `weights`."""
    return _loss_and_gradients(tf, {name: tf.Variable(values) for name, values in weights.items()}, images, labels)


def digit_weights_after_sgd(tf, weights, batches, learning_rate, momentum):
    """The same network's weights after a step on each batch."""
    variables = {name: tf.Variable(values) for name, values in weights.items()}
    optimizer = tf.keras.optimizers.SGD(learning_rate, momentum)
    for images, labels in batches:
        optimizer.apply(_loss_and_gradients(tf, variables, images, labels)[1], list(variables.values()))
    return list(variables.values())


def save_in_each_way(tf, folder):
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    model.export(str(folder / "saved"), verbose=False)
    return []
