// Passes of the network over regions of one frame, a tile at a time.
// Follows pcsdk/counting/scan.py and network/peaks.py.
#pragma once

#include "finds.hpp"
#include "prompt.hpp"

inline cv::Mat1f cells(const cv::Mat1f& density, Pair low, Pair high) {
  const int left = std::clamp(nearest(low.x), 0, density.cols - 1),
            top = std::clamp(nearest(low.y), 0, density.rows - 1);
  return density(cv::Range(top, std::clamp(nearest(high.y), top + 1, density.rows)),
                 cv::Range(left, std::clamp(nearest(high.x), left + 1, density.cols)));
}

// What one pass saw in one part of the frame. Its finds include those beyond the part and under the threshold.
struct Patch : Part {
  cv::Mat1f density;  // objects per cell, over the part

  Patch within(Window part) const {
    const Pair per_pixel = pair(density.size()) / pair(window.size());
    const Window local = part - window.tl();
    return {{part, scale, found}, cells(density, corner(local) * per_pixel, Pair(local.br()) * per_pixel)};
  }
};

inline Finds read_peaks(const View& view, const Tensors& maps) {
  const cv::Mat1f& scores = maps.at("scores");
  const Pair low = corner(view.window), high = Pair(view.window.br()) - Pair(0.01, 0.01);
  Finds found;
  for (int y = 0; y < scores.rows; ++y)
    for (int x = 0; x < scores.cols; ++x) {
      if (!(scores(y, x) > 0.1f)) continue;
      const auto both = [&](const char* name) { return Pair(maps.at(name)(y, x), maps.at(name)(scores.rows + y, x)); };
      const Pair point = view.to_frame(Pair(x + 0.5, y + 0.5) * 4 + both("offsets")), likeness = both("likeness");
      if (!holds(view.window, point, 4 / std::min(view.scale.x, view.scale.y))) continue;  // in the padding
      const Pair in_view(std::clamp(point.x, low.x, high.x), std::clamp(point.y, low.y, high.y));
      found.push_back({in_view, both("sizes") / view.scale, scores(y, x), likeness.x + likeness.y, likeness.y});
    }
  return found;
}

inline std::vector<Patch> scan(const Model& model, const cv::Mat& frame, const Prompt& prompt, Window region,
                               double scale) {
  const auto likeness = [](const Tensors& maps) -> cv::Mat {
    const cv::Mat1f& both = maps.at("likeness");
    return both.rowRange(0, both.rows / 2) + both.rowRange(both.rows / 2, both.rows);
  };
  std::vector<Patch> patches;
  for (const auto& [part, window] : tiles(frame, region, scale, model.tile)) {
    const View view(frame, window, scale);
    model.network->encode(view.pixels);
    Tensors maps = model.network->decode(question(model, prompt.positives));
    if (!prompt.negatives.empty()) {
      const cv::Mat unwanted = likeness(maps) < likeness(model.network->decode(question(model, prompt.negatives)));
      for (const char* name : {"scores", "density"}) maps[name].setTo(0, unwanted);
    }
    const cv::Mat1f density = cells(maps["density"], view.to_network(part.tl()) / 4, view.to_network(part.br()) / 4);
    patches.push_back({{part, scale, read_peaks(view, maps)}, density});
  }
  return patches;
}
