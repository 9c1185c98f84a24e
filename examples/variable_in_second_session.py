"""A model is set up in one session, and a request is served from another thread with a session of its own."""

from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

tf = tf.compat.v1
tf.disable_eager_execution()

features = tf.placeholder(tf.float32, (None, 4))
kernel = tf.get_variable("dense/kernel", initializer=tf.ones((4, 2)), use_resource=True)
prediction = tf.nn.softmax(features @ kernel)

setup = tf.Session()
setup.run(tf.global_variables_initializer())


def serve(request):
    with tf.Session(graph=prediction.graph) as session:
        return session.run(prediction, {features: request})


with ThreadPoolExecutor() as pool:
    print(pool.submit(serve, [[1, 2, 3, 4]]).result())
