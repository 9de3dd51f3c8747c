// From exemplars to the decoder's inputs. Follows pcsdk/showing/exemplars.py and network/tokens.py.
#pragma once

#include "model.hpp"
#include "windows.hpp"

struct Exemplar {
  cv::Mat crop;
  cv::Mat1f mask;     // 0 or 1, or empty
  Pair centre, size;  // in the crop's pixels
  double zoom;
  Pair picture_size, picture_centre;
  cv::Mat1f token;  // one row

  double side() const { return std::sqrt(size.x * size.y) / zoom; }
  double scale(const Model& model) const { return model.scale_for(side()) / zoom; }
};
using Exemplars = std::vector<Exemplar>;

inline cv::Mat1f gaussian(int cells, double centre, double side) {
  cv::Mat1f weights(1, cells);
  for (int i = 0; i < cells; ++i)
    weights(i) = std::exp(-0.5 * std::pow((i + 0.5 - centre / 8) / std::max(side / 32, 0.5), 2)) + 1e-12;
  return weights;
}

inline cv::Mat1f token_of(const Model& model, const Exemplar& one) {
  const double scale = one.scale(model);
  const View view(one.crop, around(one.centre, int(160 / scale), one.crop), scale);
  const Pair centre = view.to_network(one.centre), size = one.size * view.scale;
  cv::Mat1f weights =
      gaussian(view.pixels.rows / 8, centre.y, size.y).t() * gaussian(view.pixels.cols / 8, centre.x, size.x);
  if (!one.mask.empty()) {
    const cv::Mat shown = resized(one.mask(view.window), scale / 8);
    cv::Mat1f cover(weights.size(), 0.01f);
    cover(whole(shown)) += shown;
    weights = weights.mul(cover);
  }
  model.network->encode(view.pixels);
  const cv::Mat1f features = model.network->features();
  return weights.reshape(1, 1) * features.reshape(1, features.rows / weights.rows).t() / cv::sum(weights)[0];
}

inline Window context(const cv::Mat& frame, Pair centre, double side) {
  return around(centre, std::max(6 * (std::rint(side * 1000) / 1000), 64.0), frame);
}

inline Exemplar make_exemplar(const Model& model, const cv::Mat& frame, Pair centre, Pair size) {
  const double side = std::sqrt(size.x * size.y), zoom = std::min(48 / side, 1.0);
  const Window window = context(frame, centre, side);
  const cv::Mat crop = resized(frame(window), zoom);
  const Pair in_crop = (centre - corner(window)) * (pair(crop.size()) / pair(window.size()));
  Exemplar one{crop, {}, in_crop, size * zoom, zoom, pair(frame.size()), centre, {}};
  one.token = token_of(model, one);
  return one;
}

// The exemplars that were marked on this very frame.
inline Exemplars shown_in(const cv::Mat& frame, const Exemplars& exemplars) {
  Exemplars shown;
  for (const Exemplar& one : exemplars) {
    if (one.picture_size != pair(frame.size())) continue;
    const cv::Mat crop = resized(frame(context(frame, one.picture_centre, one.side())), one.zoom);
    if (crop.size() == one.crop.size() && cv::norm(crop, one.crop, cv::NORM_INF) == 0) shown.push_back(one);
  }
  return shown;
}

inline double typical_side(const Exemplars& exemplars) {
  double sum = 0;
  for (const Exemplar& one : exemplars) sum += std::log(one.side());
  return std::exp(sum / exemplars.size());
}

inline Tensors question(const Model& model, const Exemplars& exemplars) {
  const auto mean_token = [&](size_t first, size_t step) {
    cv::Mat1f tokens, mean;
    for (size_t i = first; i < exemplars.size(); i += step) tokens.push_back(exemplars[i].token);
    cv::reduce(tokens, mean, 0, cv::REDUCE_AVG);
    return mean;
  };
  cv::Mat1f slots, size = (cv::Mat1f(1, 3) << 1, 0, 0);
  for (size_t slot = 0; slot < 8; ++slot) slots.push_back(mean_token(slot % exemplars.size(), 8));
  for (const Exemplar& one : exemplars) {
    size(1) += std::log(one.size.x * one.scale(model) / 32) / exemplars.size();
    size(2) += std::log(one.size.y * one.scale(model) / 32) / exemplars.size();
  }
  return {{"anchor", mean_token(0, 1)}, {"exemplars", slots}, {"size", size}};
}
