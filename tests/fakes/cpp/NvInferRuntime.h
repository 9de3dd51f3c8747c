// A fake TensorRT. An engine's file holds the path of an FP16 graph, which ONNX Runtime runs on the bound buffers.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "cuda_runtime_api.h"

namespace nvinfer1 {

struct Dims {
  int32_t nbDims;
  int64_t d[8];
};

struct ILogger {
  enum class Severity { kWARNING };
  virtual void log(Severity, const char*) noexcept = 0;
};

class IExecutionContext {
 public:
  explicit IExecutionContext(const std::string& graph) : session_(environment_, graph.c_str(), Ort::SessionOptions()) {
    Ort::AllocatorWithDefaultOptions names;
    for (size_t i = 0; i < session_.GetInputCount(); ++i)
      declare(session_.GetInputNameAllocated(i, names).get(), session_.GetInputTypeInfo(i), true);
    for (size_t i = 0; i < session_.GetOutputCount(); ++i)
      declare(session_.GetOutputNameAllocated(i, names).get(), session_.GetOutputTypeInfo(i), false);
  }

  bool setInputShape(const char* name, const Dims& shape) {
    tensors_.at(name).shape.assign(shape.d, shape.d + shape.nbDims);
    const bool pixels = std::string(name) == "pixels";
    for (auto& [_, tensor] : tensors_) {
      if (tensor.input) continue;
      tensor.shape.end()[-2] = pixels ? shape.d[1] / 8 : shape.d[2] * 2;
      tensor.shape.end()[-1] = pixels ? shape.d[2] / 8 : shape.d[3] * 2;
    }
    return true;
  }

  Dims getTensorShape(const char* name) const {
    Dims shape{};
    for (int64_t side : tensors_.at(name).shape) shape.d[shape.nbDims++] = side;
    return shape;
  }

  bool setTensorAddress(const char* name, void* address) { return tensors_.at(name).address = address; }

  bool enqueueV3(cudaStream_t) {
    const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    Ort::IoBinding binding(session_);
    for (auto& [name, one] : tensors_) {  // ONNX Runtime refuses a buffer that is too small
      const auto value = Ort::Value::CreateTensor(host, one.address, allocations.at(one.address), one.shape.data(),
                                                  one.shape.size(), one.type);
      one.input ? binding.BindInput(name.c_str(), value) : binding.BindOutput(name.c_str(), value);
    }
    return session_.Run(Ort::RunOptions(), binding), true;
  }

 private:
  struct Tensor {
    std::vector<int64_t> shape;
    ONNXTensorElementDataType type;
    bool input;
    void* address;
  };

  void declare(const char* name, const Ort::TypeInfo& info, bool input) {
    const auto tensor = info.GetTensorTypeAndShapeInfo();
    tensors_[name] = {tensor.GetShape(), tensor.GetElementType(), input, nullptr};
  }

  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session_;
  std::map<std::string, Tensor> tensors_;
};

struct ICudaEngine {
  std::string graph;
  IExecutionContext* createExecutionContext() { return new IExecutionContext(graph); }
};

struct IRuntime {
  ICudaEngine* deserializeCudaEngine(const void* plan, size_t bytes) {
    return bytes ? new ICudaEngine{std::string(static_cast<const char*>(plan), bytes)} : nullptr;
  }
};

inline IRuntime* createInferRuntime(ILogger&) { return new IRuntime; }

}  // namespace nvinfer1
