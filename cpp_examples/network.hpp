// What a runtime provides. onnxruntime.cpp and tensorrt.cpp each define `open_network`.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <opencv2/core.hpp>
#include <string>

// By the graph's names. Each is a continuous float matrix: a tensor's last axis runs along its rows.
using Tensors = std::map<std::string, cv::Mat1f>;

struct Network {
  virtual ~Network() = default;
  // Takes continuous BGR pixels. The features stay with the runtime, for the calls below.
  virtual void encode(const cv::Mat& pixels) = 0;
  virtual cv::Mat1f features() = 0;
  virtual Tensors decode(const Tensors& question) = 0;
};

std::unique_ptr<Network> open_network(const std::filesystem::path& folder);
