// For tensorflow/core/grappler/optimizers/remapper_test.cc, with TF_ENABLE_ONEDNN_OPTS=1.
// Not compiled.
#include "tensorflow/core/framework/function_testlib.h"
#include "tensorflow/core/framework/graph_def_util.h"

TEST_F(RemapperTest, FindFusedBatchMatMulLaterOutput) {
  GrapplerItem item;
  using test::function::NDef;
  item.graph = test::function::GDef({
      NDef("n0", "Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape({2, 1, 2, 2})}}, "/device:CPU:0"),
      NDef("n1", "Const", {}, {{"dtype", DT_FLOAT}, {"value", test::AsScalar<float>(2.0f)}}, "/device:CPU:0"),
      NDef("n2", "Mul", {"n0", "n1"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
      NDef("n3", "Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape({1, 2, 1})}}, "/device:CPU:0"),
      NDef("n4", "BatchMatMulV2", {"n2", "n3"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
      NDef("n5", "Const", {}, {{"dtype", DT_INT32}, {"value", test::AsScalar<int32_t>(0)}}, "/device:CPU:0"),
      NDef("n6", "Placeholder", {}, {{"dtype", DT_FLOAT}, {"shape", TensorShape({2, 1, 2, 1})}}, "/device:CPU:0"),
      NDef("n7", "Split", {"n5", "n6"}, {{"num_split", 2}, {"T", DT_FLOAT}}, "/device:CPU:0"),
      NDef("n8", "AddV2", {"n7:1", "n4"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
      NDef("out0", "Identity", {"n8"}, {{"T", DT_FLOAT}}, "/device:CPU:0"),
  });
  TF_ASSERT_OK(AddDefaultAttrsToGraphDef(&item.graph, *OpRegistry::Global(), 0));
  item.fetch = {"out0"};
  const std::vector<std::pair<std::string, Tensor>> feeds = {{"n0", test::AsTensor<float>({1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f, 1.0f}, TensorShape({2, 1, 2, 2}))}, {"n3", test::AsTensor<float>({0.0f, 0.0f}, TensorShape({1, 2, 1}))}, {"n6", test::AsTensor<float>({1.0f, 2.0f, 3.0f, 4.0f}, TensorShape({2, 1, 2, 1}))}};
  auto tensors_expected = EvaluateNodes(item.graph, item.fetch, feeds);

  GraphDef output;
  Remapper optimizer(RewriterConfig::ON);
  TF_ASSERT_OK(optimizer.Optimize(/*cluster=*/nullptr, item, &output));

  auto tensors = EvaluateNodes(output, item.fetch, feeds);
  ASSERT_EQ(tensors.size(), tensors_expected.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    test::ExpectClose(tensors[i], tensors_expected[i], /*atol=*/0.0003, /*rtol=*/0.0003);
  }
}
