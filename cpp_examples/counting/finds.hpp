// Found objects, and how those of several passes are joined.
// Follows pcsdk/network/detections.py and counting/merging.py.
#pragma once

#include <iterator>
#include <tuple>

#include "windows.hpp"

struct Find {
  Pair point, size;  // in the frame's pixels
  double score;
  double likeness, kinship;  // to the nearest exemplar: of detail and kind together, and of kind alone

  double side() const { return std::sqrt(size.x * size.y); }
};
using Finds = std::vector<Find>;

template <class Test>
Finds where(const Finds& found, Test test) {
  Finds kept;
  std::copy_if(found.begin(), found.end(), std::back_inserter(kept), test);
  return kept;
}

inline Finds above(const Finds& found, double score) {
  return where(found, [&](const Find& one) { return one.score > score; });
}

inline Finds inside(const Finds& found, Window window) {
  return where(found, [&](const Find& one) { return holds(window, one.point); });
}

template <class Key>
Finds best(Finds found, size_t number, Key key) {
  std::stable_sort(found.begin(), found.end(), [&](const Find& a, const Find& b) { return key(a) > key(b); });
  found.resize(std::min(number, found.size()));
  return found;
}

// Interpolated between the two nearest values, and zero if there are none.
template <class Key>
double quantile(const Finds& found, double share, Key key) {
  if (found.empty()) return 0;
  const Finds falling = best(found, found.size(), key);
  const double place = (1 - share) * (found.size() - 1), part = place - std::floor(place);
  return (1 - part) * key(falling[std::floor(place)]) + part * key(falling[std::ceil(place)]);
}

struct Part {
  Window window;
  double scale;
  Finds found;
};

// Joins the finds of neighbouring parts. An object on a seam goes to exactly one.
inline Finds stitch(const std::vector<Part>& parts) {
  Finds joined, border;
  for (const Part& part : parts) {
    const double seam = 8 / part.scale;
    const size_t before = border.size();
    for (const Find& one : part.found)
      if (holds(part.window, one.point, seam))
        (holds(part.window, one.point, -2 * seam) ? joined : border).push_back(one);
    std::vector<std::tuple<double, size_t, size_t>> twins;
    for (size_t i = 0; i < before; ++i)
      for (size_t j = before; j < border.size() && holds(part.window, border[i].point, 2 * seam); ++j) {
        const Find &a = border[i], &b = border[j];
        const Pair reach = Pair(std::min({a.size.x, b.size.x, 4 * seam}), std::min({a.size.y, b.size.y, 4 * seam})) / 2;
        if (const double distance = cv::norm((a.point - b.point) / reach); distance < 1)
          twins.emplace_back(distance, i, j);
      }
    std::sort(twins.begin(), twins.end());
    std::vector<bool> paired(border.size());
    for (const auto& [distance, i, j] : twins)
      if (!paired[i] && !paired[j]) {
        paired[i] = paired[j] = true;
        border[border[j].score > border[i].score ? i : j].score = -1;
      }
    border = above(border, -1);
  }
  joined.insert(joined.end(), border.begin(), border.end());
  return joined;
}

// Adds a coarse pass's large objects to a fine pass, in place of the pieces that it is less sure of.
inline Finds overlay(const Finds& large, const Finds& fine) {
  const auto covers = [](const Find& one, const Find& piece) {
    return cv::norm((piece.point - one.point) / one.size) < 0.42;
  };
  const Finds winners = where(large, [&](const Find& one) {
    return std::none_of(fine.begin(), fine.end(),
                        [&](auto& piece) { return piece.score >= one.score && covers(one, piece); });
  });
  Finds joined = winners;
  std::copy_if(fine.begin(), fine.end(), std::back_inserter(joined), [&](const Find& piece) {
    return std::none_of(winners.begin(), winners.end(), [&](auto& one) { return covers(one, piece); });
  });
  return joined;
}
