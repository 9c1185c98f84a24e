import os
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

from tensorflow.python.eager.polymorphic_function import polymorphic_function
from tensorflow.python.framework import constant_op
from tensorflow.python.ops import array_ops
from tensorflow.python.ops import math_ops
from tensorflow.python.platform import test


class RegressionTest(test.TestCase):

  def testFindFusedBatchMatMulLaterOutput(self):
    def model(x, y, z):
      _, part = array_ops.split(z, 2, 0)
      return part + math_ops.matmul(x * 2.0, y)

    x = constant_op.constant(1.0, shape=[2, 1, 2, 2])
    y = constant_op.constant(0.0, shape=[1, 2, 1])
    z = constant_op.constant([[[[1.0], [2.0]]], [[[3.0], [4.0]]]])

    expected = model(x, y, z)
    actual = polymorphic_function.function(model)(x, y, z)
    self.assertAllClose(actual, expected, rtol=0.0003, atol=0.0003)


if __name__ == "__main__":
  test.main()
