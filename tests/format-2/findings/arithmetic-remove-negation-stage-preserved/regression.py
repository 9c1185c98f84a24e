import numpy as np

from tensorflow.core.protobuf import config_pb2
from tensorflow.python.client import session as session_lib
from tensorflow.python.framework import dtypes
from tensorflow.python.framework import ops
from tensorflow.python.ops import array_ops
from tensorflow.python.platform import test


class RegressionTest(test.TestCase):

  def testRemoveNegationStagePreserved(self):
    def model(x):
      neg = -x
      return array_ops.identity(x + neg), neg

    def run(optimize):
      config = config_pb2.ConfigProto()
      rewrites = config.graph_options.rewrite_options
      rewrites.disable_meta_optimizer = not optimize
      with ops.Graph().as_default(), session_lib.Session(config=config) as session:
        x = array_ops.placeholder(dtypes.float32, [])
        results, neg = model(x)
        feeds = {x: np.array(0.0, np.float32), neg: np.array(1.0, np.float32)}
        return session.run(results, feeds)

    expected = run(optimize=False)
    actual = run(optimize=True)
    self.assertAllClose(actual, expected, rtol=0.0003, atol=0.0003)


if __name__ == "__main__":
  test.main()
