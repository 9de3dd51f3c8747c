// Counts a picture, or each frame of a camera or a video, and prints a line of JSON for each.
#include <iostream>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/videoio.hpp>

#include "counting/count.hpp"

namespace {

void report(const Finds& found) {
  auto points = nlohmann::json::array();
  for (const Find& one : found) points.push_back({nearest(one.point.x * 10) / 10.0, nearest(one.point.y * 10) / 10.0});
  std::cout << nlohmann::json{{"count", found.size()}, {"points", points}} << std::endl;
}

// Left to choose, OpenCV tries each of its readers in turn, and one quotes the source with any password in it.
cv::VideoCapture open_source(const std::string& source) {
  const auto has = [&](const char* text) { return source.find(text) != std::string::npos; };
  if (has("://")) cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  if (has("!") && has("appsink")) return cv::VideoCapture(source, cv::CAP_GSTREAMER);
  const bool numbered = !source.empty() && source.find_first_not_of("0123456789") == std::string::npos;
  if (!numbered && source.rfind("/dev/v", 0) != 0) return cv::VideoCapture(source, cv::CAP_FFMPEG);
  cv::VideoCapture camera(numbered ? "/dev/video" + source : source, cv::CAP_V4L2);
  camera.set(cv::CAP_PROP_BUFFERSIZE, 1);  // or frames grow old while one is counted
  return camera;
}

void follow(const Model& model, const Prompt& prompt, cv::VideoCapture capture) {
  if (!capture.isOpened()) throw std::runtime_error("The source is not a picture, a video or a camera that opens.");
  const bool has_end = capture.get(cv::CAP_PROP_FRAME_COUNT) > 0;
  size_t frames = 0;
  for (cv::Mat frame; capture.read(frame); ++frames) {
    if (frame.type() == CV_8UC1) cv::cvtColor(frame, frame, cv::COLOR_GRAY2BGR);
    if (frame.type() != CV_8UC3) throw std::runtime_error("The source must give 8-bit BGR or grey frames.");
    report(count(model, frame, prompt));
  }
  if (!frames || !has_end) throw std::runtime_error("The source has stopped sending frames.");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("Give MODEL_FOLDER PROMPT.json and a picture, a video or a camera.");
  const Model model(argv[1]);
  const Prompt prompt = Prompt::load(model, argv[2]);
  std::error_code not_a_path;
  if (std::filesystem::is_regular_file(argv[3], not_a_path) && cv::haveImageReader(argv[3]))
    report(count(model, read_picture(argv[3]), prompt));
  else
    follow(model, prompt, open_source(argv[3]));
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 2;
}
