// Rectangles of a frame, and how they become the encoder's input. Follows pcsdk/network/windows.py.
#pragma once

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>
#include <vector>

using Pair = cv::Point2d;  // x and y, or width and height
using Window = cv::Rect;

inline int nearest(double value) { return std::lrint(value); }  // halves go to the even side, as in Python
inline Pair operator*(Pair a, Pair b) { return {a.x * b.x, a.y * b.y}; }
inline Pair operator/(Pair a, Pair b) { return {a.x / b.x, a.y / b.y}; }
inline Pair pair(cv::Size size) { return Pair(size.width, size.height); }
inline Pair corner(Window window) { return window.tl(); }
inline Window whole(const cv::Mat& frame) { return {{}, frame.size()}; }

inline bool holds(Window window, Pair point, double slack = 0) {
  return point.x >= window.x - slack && point.x < window.br().x + slack && point.y >= window.y - slack &&
         point.y < window.br().y + slack;
}

inline Window grown(Window window, int margin, const cv::Mat& frame) {
  return (window - cv::Point(margin, margin) + cv::Size(2 * margin, 2 * margin)) & whole(frame);
}

// A square about a point, moved or cut to stay inside the frame.
inline Window around(Pair centre, double side, const cv::Mat& frame) {
  const int width = std::clamp(nearest(side), 1, frame.cols), height = std::clamp(nearest(side), 1, frame.rows);
  return {std::clamp(nearest(centre.x - width / 2.0), 0, frame.cols - width),
          std::clamp(nearest(centre.y - height / 2.0), 0, frame.rows - height), width, height};
}

inline std::vector<Window> split(Window window, int columns, int rows) {
  const Pair step = pair(window.size()) / Pair(columns, rows);
  const auto at = [&](int x, int y) {
    return cv::Point(nearest(x * step.x + window.x), nearest(y * step.y + window.y));
  };
  std::vector<Window> parts;
  for (int y = 0; y < rows; ++y)
    for (int x = 0; x < columns; ++x)
      if (const Window part(at(x, y), at(x + 1, y + 1)); !part.empty()) parts.push_back(part);
  return parts;
}

inline cv::Mat resized(cv::Mat pixels, double scale) {
  const cv::Size size(std::max(nearest(pixels.cols * scale), 1), std::max(nearest(pixels.rows * scale), 1));
  while (pixels.cols > 2 * size.width && pixels.rows > 2 * size.height)
    cv::resize(pixels, pixels, {(pixels.cols + 1) / 2, (pixels.rows + 1) / 2});
  cv::Mat result;
  cv::resize(pixels, result, size);
  return result;
}

// A window of a frame, scaled and padded for the encoder.
struct View {
  cv::Mat pixels;
  Window window;
  Pair scale;  // rounding makes x and y differ a little

  View(const cv::Mat& frame, Window window, double wanted) : window(window) {
    const cv::Mat bare = resized(frame(window), wanted);
    cv::copyMakeBorder(bare, pixels, 0, -bare.rows & 31, 0, -bare.cols & 31, cv::BORDER_CONSTANT, cv::Scalar::all(114));
    scale = pair(bare.size()) / pair(window.size());
  }

  Pair to_network(Pair point) const { return (point - corner(window)) * scale; }
  Pair to_frame(Pair point) const { return point / scale + corner(window); }
};

// Covers a region with parts that do not overlap. Each comes with the window to encode, which fits the tile.
inline std::vector<std::pair<Window, Window>> tiles(const cv::Mat& frame, Window region, double scale, int tile) {
  const int margin = 40 / scale, longest = tile / scale, step = longest - 2 * margin - 1;
  const Window seen = grown(region, margin, frame);
  const auto needed = [&](int side, int with_margins) {
    return with_margins <= longest ? 1 : (side + step - 1) / step;
  };
  std::vector<std::pair<Window, Window>> result;
  for (Window part : split(region, needed(region.width, seen.width), needed(region.height, seen.height)))
    result.emplace_back(part, grown(part, margin, frame));
  return result;
}
