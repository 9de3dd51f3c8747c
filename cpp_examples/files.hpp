// Read whole files and pictures.
#pragma once

#include <filesystem>
#include <fstream>
#include <opencv2/imgcodecs.hpp>
#include <stdexcept>
#include <vector>

inline std::vector<uchar> read_file(const std::filesystem::path& path) {
  std::vector<uchar> content(std::filesystem::file_size(path));
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(content.data()), content.size()))
    throw std::runtime_error(path.string() + " cannot be read.");
  return content;
}

// OpenCV makes up the rest of a JPEG that lacks its end marker.
inline bool is_cut_jpeg(const std::vector<uchar>& file) {
  if (file.size() < 2 || file[0] != 0xFF || file[1] != 0xD8) return false;
  size_t at = 2;  // past the segments before the first scan, since a thumbnail there has an end of its own
  while (at + 3 < file.size() && file[at + 1] != 0xDA)
    at += file[at] != 0xFF || file[at + 1] == 0xFF ? 1 : 2 + file[at + 2] * 256 + file[at + 3];
  while (at + 1 < file.size() && !(file[at] == 0xFF && file[at + 1] == 0xD9)) ++at;
  return at + 1 >= file.size();
}

// Upright BGR. Refuses what OpenCV would show otherwise than pcsdk does, and so miscount.
inline cv::Mat read_picture(const std::filesystem::path& path) {
  const auto content = read_file(path);
  const cv::Mat stored = cv::imdecode(content, cv::IMREAD_UNCHANGED);
  if (stored.empty() || is_cut_jpeg(content)) throw std::runtime_error(path.string() + " is cut off or damaged.");
  cv::Mat opacity(1, 1, CV_8U, 255);
  if (stored.channels() == 4) cv::extractChannel(stored, opacity, 3);
  if (stored.depth() != CV_8U || cv::countNonZero(opacity != 255))
    throw std::runtime_error(path.string() + " has transparency or over 8 bits. Save it without, or use pcsdk count.");
  return cv::imdecode(content, cv::IMREAD_COLOR);
}
