// Runs a bundle's FP32 graphs on the CPU.
#include <onnxruntime_cxx_api.h>

#include <cstdlib>

#include "network.hpp"

namespace {

cv::Mat1f copy_of(Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const int columns = info.GetShape().back();
  return cv::Mat1f(info.GetElementCount() / columns, columns, tensor.GetTensorMutableData<float>()).clone();
}

class OnnxRuntime : public Network {
 public:
  explicit OnnxRuntime(const std::filesystem::path& folder)
      : encoder_(open(folder / "encoder.fp32.onnx")), decoder_(open(folder / "decoder.fp32.onnx")) {}

  void encode(const cv::Mat& pixels) override {
    const int64_t shape[] = {1, pixels.rows, pixels.cols, 3};
    const auto input = Ort::Value::CreateTensor(host_, pixels.data, pixels.total() * 3, shape, 4);
    const char *from = "pixels", *to = "features";
    features_ = std::move(encoder_.Run(Ort::RunOptions(), &from, &input, 1, &to, 1)[0]);
  }

  cv::Mat1f features() override { return copy_of(features_); }

  Tensors decode(const Tensors& question) override {
    Ort::IoBinding binding(decoder_);
    binding.BindInput("features", features_);
    for (auto [name, values] : question) {
      const int64_t shape[] = {values.rows, values.cols};
      const int axes = values.rows == 1 ? 1 : 2;
      binding.BindInput(name.c_str(),
                        Ort::Value::CreateTensor(host_, values[0], values.total(), shape + 2 - axes, axes));
    }
    const char* names[] = {"scores", "offsets", "sizes", "density", "likeness"};
    for (const char* name : names) binding.BindOutput(name, host_);
    decoder_.Run(Ort::RunOptions(), binding);
    auto outputs = binding.GetOutputValues();
    Tensors maps;
    for (size_t i = 0; i < outputs.size(); ++i) maps[names[i]] = copy_of(outputs[i]);
    return maps;
  }

 private:
  Ort::Session open(const std::filesystem::path& graph) {
    Ort::SessionOptions options;
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");  // or one session slows the other
    return Ort::Session(environment_, graph.c_str(), options);       // by path, so that it finds the weights
  }

  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::MemoryInfo host_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Session encoder_, decoder_;
  Ort::Value features_{nullptr};
};

}  // namespace

std::unique_ptr<Network> open_network(const std::filesystem::path& folder) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);  // recent builds send usage events to Microsoft by default
  return std::make_unique<OnnxRuntime>(folder);
}
