// For tensorflow/core/grappler/optimizers/arithmetic_optimizer_test.cc.
// Not compiled.
#include "tensorflow/core/framework/function_testlib.h"
#include "tensorflow/core/framework/graph_def_util.h"

TEST_F(ArithmeticOptimizerTest, RemoveNegationStagePreserved) {
  GrapplerItem item;
  using test::function::NDef;
  item.graph = test::function::GDef({
      NDef("n0", "Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape({})}}, "/device:CPU:0"),
      NDef("n1", "Neg", {"n0"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
      NDef("n2", "AddV2", {"n0", "n1"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
      NDef("n3", "Identity", {"n2"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
  });
  TF_ASSERT_OK(AddDefaultAttrsToGraphDef(&item.graph, *OpRegistry::Global(), 0));
  item.fetch = {"n3"};
  item.feed = {{"n0", test::AsScalar<float>(0.0f)}, {"n1", test::AsScalar<float>(1.0f)}};
  auto tensors_expected = EvaluateNodes(item.graph, item.fetch, item.feed);

  GraphDef output;
  ArithmeticOptimizer optimizer(RewriterConfig::ON);
  TF_ASSERT_OK(optimizer.Optimize(/*cluster=*/nullptr, item, &output));

  auto tensors = EvaluateNodes(output, item.fetch, item.feed);
  ASSERT_EQ(tensors.size(), tensors_expected.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    test::ExpectClose(tensors[i], tensors_expected[i], /*atol=*/0.0003, /*rtol=*/0.0003);
  }
}
