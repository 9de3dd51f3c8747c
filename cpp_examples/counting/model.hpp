// A running network, with the settings of its bundle. Follows pcsdk/model.py.
#pragma once

#include <nlohmann/json.hpp>

#include "../files.hpp"
#include "../network.hpp"

constexpr double MAX_SCALE = 3;

// One of pcsdk's JSON files, whose version is under `key`.
inline nlohmann::json read_format(const std::filesystem::path& path, const char* key) {
  auto content = nlohmann::json::parse(read_file(path), nullptr, false);
  if (!content.contains(key) || content[key] != 1)
    throw std::runtime_error(path.string() + " is not a whole file of this kind, in pcsdk's format 1.");
  return content;
}

struct Model {
  int tile;
  double object_side, threshold, least_likeness;
  std::unique_ptr<Network> network;

  explicit Model(const std::filesystem::path& folder) {
    const auto manifest = read_format(folder / "manifest.json", "format");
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
