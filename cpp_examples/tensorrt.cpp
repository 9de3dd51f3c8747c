// Runs the FP16 engines that `pcsdk build --out FOLDER` made on this machine. Engines are native code.
#include <NvInferRuntime.h>
#include <cuda_runtime_api.h>

#include <iostream>

#include "files.hpp"
#include "network.hpp"

namespace {

void check(bool done, const std::string& action) {
  if (!done) throw std::runtime_error("TensorRT could not " + action + ".");
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(status));
}

struct Logger : nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::cerr << message << '\n';
  }
};

// Device memory that grows to the largest size asked of it.
struct Buffer {
  std::unique_ptr<void, decltype(&cudaFree)> memory{nullptr, cudaFree};
  size_t capacity = 0;

  void* reserve(size_t bytes) {
    if (bytes > capacity) {
      void* address = nullptr;
      check(cudaMalloc(&address, bytes));
      memory.reset(address);
      capacity = bytes;
    }
    return memory.get();
  }
};

struct Stage {
  std::unique_ptr<nvinfer1::ICudaEngine> engine;
  std::unique_ptr<nvinfer1::IExecutionContext> context;

  void load(nvinfer1::IRuntime& runtime, const std::filesystem::path& file) {
    const auto plan = read_file(file);
    engine.reset(runtime.deserializeCudaEngine(plan.data(), plan.size()));
    check(engine != nullptr, "load " + file.string() + ". Run `pcsdk build` on this machine");
    context.reset(engine->createExecutionContext());
    check(context != nullptr, "create an execution context");
  }

  // A tensor's size as a matrix, once the input's shape is set.
  cv::Size size_of(const char* name) const {
    const auto shape = context->getTensorShape(name);
    check(shape.nbDims > 0, std::string("work out the shape of ") + name);
    cv::Size size(shape.d[shape.nbDims - 1], 1);
    for (int axis = 0; axis < shape.nbDims - 1; ++axis) size.height *= shape.d[axis];
    return size;
  }
};

class TensorRt : public Network {
 public:
  explicit TensorRt(const std::filesystem::path& folder) {
    if (!exists(folder / "engines.json"))
      throw std::runtime_error(folder.string() + " holds no engines. Make them with: pcsdk build --out FOLDER");
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));
    stream_.reset(stream);
    static Logger logger;  // TensorRT keeps it for the life of the process
    runtime_.reset(nvinfer1::createInferRuntime(logger));
    check(runtime_ != nullptr, "start");
    encoder_.load(*runtime_, folder / "encoder.engine");
    decoder_.load(*runtime_, folder / "decoder.engine");
  }

  void encode(const cv::Mat& pixels) override {
    const nvinfer1::Dims shape{4, {1, pixels.rows, pixels.cols, 3}};
    check(encoder_.context->setInputShape("pixels", shape), "take pixels of this shape");
    upload(encoder_, "pixels", pixels);
    void* features = bind(encoder_, "features", encoder_.size_of("features").area() * CV_ELEM_SIZE(CV_16F));
    check(encoder_.context->enqueueV3(stream_.get()), "run the encoder");
    check(decoder_.context->setInputShape("features", encoder_.context->getTensorShape("features")), "take features");
    check(decoder_.context->setTensorAddress("features", features), "bind features");
  }

  cv::Mat1f features() override { return download(encoder_, "features", CV_16F); }

  Tensors decode(const Tensors& question) override {
    for (const auto& [name, values] : question) {
      check(decoder_.size_of(name.c_str()) == values.size(), "take " + name + " of this shape");
      upload(decoder_, name.c_str(), values);
    }
    const char* names[] = {"scores", "offsets", "sizes", "density", "likeness"};
    for (const char* name : names) bind(decoder_, name, decoder_.size_of(name).area() * sizeof(float));
    check(decoder_.context->enqueueV3(stream_.get()), "run the decoder");
    Tensors maps;
    for (const char* name : names) maps[name] = download(decoder_, name, CV_32F);
    return maps;
  }

 private:
  void* bind(Stage& stage, const char* name, size_t bytes) {
    void* address = buffers_[name].reserve(bytes);
    check(stage.context->setTensorAddress(name, address), std::string("bind ") + name);
    return address;
  }

  void upload(Stage& stage, const char* name, const cv::Mat& values) {
    const size_t bytes = values.total() * values.elemSize();
    check(cudaMemcpyAsync(bind(stage, name, bytes), values.data, bytes, cudaMemcpyHostToDevice, stream_.get()));
  }

  cv::Mat1f download(const Stage& stage, const char* name, int type) {
    cv::Mat values(stage.size_of(name), type);
    const size_t bytes = values.total() * values.elemSize();
    check(cudaMemcpyAsync(values.data, buffers_.at(name).memory.get(), bytes, cudaMemcpyDeviceToHost, stream_.get()));
    check(cudaStreamSynchronize(stream_.get()));
    values.convertTo(values, CV_32F);
    return values;
  }

  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream_{nullptr, cudaStreamDestroy};
  std::map<std::string, Buffer> buffers_;
  std::unique_ptr<nvinfer1::IRuntime> runtime_;  // must outlive its engines
  Stage encoder_, decoder_;
};

}  // namespace

std::unique_ptr<Network> open_network(const std::filesystem::path& folder) {
  return std::make_unique<TensorRt>(folder);
}
