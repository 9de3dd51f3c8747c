// Where peaks merge, the density still holds the count. Follows pcsdk/counting/crowds.py.
#pragma once

#include <numeric>

#include "scan.hpp"

inline Finds read_crowd(const Patch& patch, double threshold) {
  Finds found = inside(patch.found, patch.window);
  const size_t wanted = std::max<int>(nearest(cv::sum(patch.density)[0]), above(found, threshold).size());
  found = best(found, wanted, [](const Find& one) { return one.score; });
  if (found.empty() || found.size() == wanted) return found;

  // The strongest cells of the density make up the number, as typical objects with a score of zero.
  const Pair cell = pair(patch.window.size()) / pair(patch.density.size());
  cv::Mat1f mass = patch.density.clone();
  for (const Find& one : found) {
    const Pair place = (one.point - corner(patch.window)) / cell;
    mass(int(place.y), int(place.x)) = 0;
  }
  std::partial_sum(mass.begin(), mass.end(), mass.begin());
  const auto median = [&](auto key) { return quantile(found, 0.5, key); };
  const Pair size(median([](auto& one) { return one.size.x; }), median([](auto& one) { return one.size.y; }));
  const double kinship = median([](auto& one) { return one.kinship; });
  const double likeness = kinship + median([](auto& one) { return one.likeness - one.kinship; });
  const float *first = mass[0], *last = first + mass.total() - 1;
  for (size_t i = 0, missing = wanted - found.size(); i < missing; ++i) {
    const int at = std::lower_bound(first, last, (i + 0.5) / missing * *last) - first;
    const Pair point = corner(patch.window) + Pair(at % mass.cols + 0.5, at / mass.cols + 0.5) * cell;
    found.push_back({point, size, 0, likeness, kinship});
  }
  return found;
}
