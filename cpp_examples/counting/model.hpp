// A running network, with the settings of its bundle. Follows pcsdk/network/model.py.
#pragma once

#include <openssl/sha.h>

#include <nlohmann/json.hpp>

#include "../files.hpp"
#include "../network.hpp"

constexpr double MAX_SCALE = 3;

// One of pcsdk's JSON files, whose version is under `key`.
inline nlohmann::json read_format(const std::filesystem::path& path, const char* key, int newest) {
  auto content = nlohmann::json::parse(read_file(path), nullptr, false);
  if (!content.contains(key) || content[key] < 1 || content[key] > newest)
    throw std::runtime_error(path.string() + " is damaged, of another kind, or too new for this program.");
  return content;
}

inline std::string sha256(const std::vector<uchar>& content) {
  uchar digest[SHA256_DIGEST_LENGTH];
  SHA256(content.data(), content.size(), digest);
  std::string text;
  for (uchar byte : digest) text += cv::format("%02x", byte);
  return text;
}

struct Model {
  std::string id;
  size_t channels;
  int tile;
  double object_side, threshold, least_likeness;
  std::unique_ptr<Network> network;

  explicit Model(const std::filesystem::path& folder) {
    const auto manifest = read_format(folder / "manifest.json", "format", 2);
    std::string checksums;
    for (const char* name :
         {"weights.safetensors", "encoder.fp32.onnx", "encoder.fp16.onnx", "decoder.fp32.onnx", "decoder.fp16.onnx"}) {
      const std::string checksum = sha256(read_file(folder / name));
      if (manifest.at("sha256").at(name) != checksum)
        throw std::runtime_error((folder / name).string() + " is damaged. Copy it again.");
      checksums += checksum;
    }
    id = sha256({checksums.begin(), checksums.end()}).substr(0, 16);
    channels = manifest.at("channels");
    tile = manifest.at("tile");
    object_side = manifest.at("object_side");
    threshold = manifest.at("threshold");
    least_likeness = manifest.at("least_likeness");
    if (tile < 256 || tile > 2048 || object_side < 8 || object_side > 128)
      throw std::runtime_error(folder.string() + " has settings out of range.");
    network = open_network(folder);
  }

  double scale_for(double side) const { return std::min(object_side / side, MAX_SCALE); }
};
