"""Ten Keras architectures as functions that `grapfuzz check` takes. Each gives ten logits."""

import keras
import tensorflow as tf
from keras import applications, layers

CLASSES = 10


def mlp(size):
    hidden = [layers.Dense(128, "relu"), layers.Dropout(0.2), layers.Dense(64, "gelu"), layers.Dense(CLASSES)]
    return keras.Sequential([keras.Input((size,)), *hidden])


def convnet(size):
    def block(filters):
        return [layers.Conv2D(filters, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPool2D()]

    return keras.Sequential(
        [keras.Input((size, size, 3)), *block(8), *block(16), layers.Flatten(), layers.Dense(CLASSES)]
    )


def lstm(_):
    return _on_tokens(lambda x: layers.LSTM(32)(layers.LSTM(32, return_sequences=True)(x)))


def gru(_):
    return _on_tokens(layers.Bidirectional(layers.GRU(32)))


def transformer(_):
    def block(x):
        x = layers.LayerNormalization()(
            x + layers.MultiHeadAttention(4, 8, dropout=0.1)(x, x, use_causal_mask=True)
        )
        x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, "gelu")(x)))
        return layers.GlobalAveragePooling1D()(x)

    return _on_tokens(block)


def unet(size):
    image = keras.Input((size, size, 3))
    skip = layers.Conv2D(8, 3, padding="same", activation="elu")(image)
    low = layers.SeparableConv2D(16, 3, 2, padding="same", activation="leaky_relu")(skip)
    high = layers.GroupNormalization(4)(layers.Conv2DTranspose(8, 2, 2)(low))
    return keras.Model(
        image, layers.GlobalMaxPool2D()(layers.Conv2D(CLASSES, 1)(layers.Concatenate()([skip, high])))
    )


APPLICATIONS = {
    "mobilenet_v2": applications.MobileNetV2,
    "mobilenet_v3": applications.MobileNetV3Small,
    "efficientnet": applications.EfficientNetB0,
    "resnet50": applications.ResNet50,
}


def build(name, size):
    keras.utils.set_random_seed(0)
    if name in APPLICATIONS:
        return APPLICATIONS[name](
            weights=None, input_shape=(size, size, 3), classes=CLASSES, classifier_activation=None
        )
    return globals()[name](size)


def inference(name, size):
    return build(name, size)


def training(name, size):
    model, optimizer = build(name, size), keras.optimizers.SGD(0.01, momentum=0.9)
    optimizer.build(model.trainable_variables)

    @tf.function(input_signature=[_batch(model), tf.TensorSpec([None], tf.int32)])
    def step(inputs, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(inputs, training=True))
            )
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return step


def grafted(name, size):
    """Half way through, the second half of the channels is stacked with itself. Grappler reads the first."""
    model = build(name, size)
    middle = model.get_layer("conv4_block1_out").output
    front, back = keras.Model(model.input, middle), keras.Model(middle, model.output)

    @tf.function(input_signature=[tf.TensorSpec([1, size, size, 3])])
    def step(inputs):
        features = front(inputs)
        half = tf.split(features, 2, axis=-1)[1]
        return back(tf.reshape(tf.stack([half, half], axis=3), features.shape))

    return step


def _on_tokens(body):
    tokens = keras.Input((12,), dtype="int32")
    return keras.Model(tokens, layers.Dense(CLASSES)(body(layers.Embedding(100, 32)(tokens))))


def _batch(model):
    return tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype)
