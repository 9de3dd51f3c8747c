// A saved prompt. One that another model made gets its tokens from its crops. Follows pcsdk/formats/prompt.py.
#pragma once

#include <set>
#include <string_view>

#include "exemplars.hpp"

inline cv::Mat from_png(const std::string& base64, cv::ImreadModes mode) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::vector<uchar> png;
  for (size_t i = 0, bits = 0; i < base64.size() && base64[i] != '='; ++i) {
    bits = bits << 6 | digits.find(base64[i]);
    if (i % 4) png.push_back(bits >> (6 - i % 4 * 2));
  }
  // Read the header first, since a small file may unpack to gigabytes.
  const auto fits = [&](int at) { return !png[at] && !png[at + 1] && png[at + 2] * 256 + png[at + 3] <= 1024; };
  const bool sound = base64.rfind("iVBORw0KGgoAAAANSUhEU", 0) == 0 && png.size() > 24 && fits(16) && fits(20);
  const cv::Mat pixels = sound ? cv::imdecode(png, mode) : cv::Mat();
  if (pixels.empty()) throw std::runtime_error("a crop or a mask is not a PNG of up to 1024 pixels a side");
  return pixels;
}

inline Exemplar unpack(const Model& model, const nlohmann::json& fields) {
  const auto two = [&](const char* name) { return Pair(fields.at(name).at(0), fields.at(name).at(1)); };
  Exemplar one{from_png(fields.at("crop"), cv::IMREAD_COLOR),
               {},
               two("centre"),
               two("size"),
               fields.at("zoom"),
               two("picture_size"),
               two("picture_centre"),
               {}};
  if (!fields.at("mask").is_null())
    from_png(fields["mask"], cv::IMREAD_GRAYSCALE).convertTo(one.mask, CV_32F, 1 / 255.0);
  const auto between = [](Pair pair, double low, double high) {
    return std::min(pair.x, pair.y) >= low && std::max(pair.x, pair.y) <= high;
  };
  if (!(holds(whole(one.crop), one.centre, 1) && between(one.size, 0.1, 2048) && between(one.picture_size, 1, 1e9) &&
        one.zoom > 1e-4 && one.zoom <= 1 && (one.mask.empty() || one.mask.size() == one.crop.size())))
    throw std::runtime_error("an exemplar's numbers are out of range");
  const auto cached = fields.at("tokens").value(model.id, std::vector<float>());
  one.token = cached.size() == model.channels ? cv::Mat1f(cv::Mat(cached, true).reshape(1, 1)) : token_of(model, one);
  return one;
}

struct Prompt {
  Exemplars positives, negatives;

  static Prompt load(const Model& model, const std::filesystem::path& path) {
    const auto content = read_format(path, "pcsdk_prompt", 1);
    if (content.contains("unseen") && !content["unseen"].empty())
      throw std::runtime_error(path.string() +
                               " has a name with no exemplars. Make it on a picture that shows the kind.");
    try {
      const auto& exemplars = content.at("exemplars");
      const auto name = [](const nlohmann::json& one) { return one.value("name", nlohmann::json()); };
      std::set<nlohmann::json> names;
      for (const auto& one : exemplars)
        if (!one.at("negative")) names.insert(name(one));
      if (names.empty() || exemplars.size() > 256) throw std::runtime_error("it needs 1 to 256 exemplars");
      Prompt prompt;
      for (const auto& one : exemplars) {
        const bool overruled = names.size() > 1 && !name(one).is_null() && names.count(name(one));
        if (!one.at("negative"))
          prompt.positives.push_back(unpack(model, one));
        else if (!overruled)
          prompt.negatives.push_back(unpack(model, one));
      }
      return prompt;
    } catch (const std::exception& error) {
      throw std::runtime_error(path.string() + " cannot be used: " + error.what());
    }
  }
};
