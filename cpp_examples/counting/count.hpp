// The front door: `count`. Follows pcsdk/counting/kinds.py, for one kind.
#pragma once

#include "survey.hpp"

// A frame that would just overflow a tile shrinks to fit it.
inline double first_scale(const Model& model, const cv::Mat& frame, double side) {
  const double wanted = model.scale_for(side), fitting = model.tile / (std::max(frame.cols, frame.rows) + 0.1);
  return fitting < wanted && wanted < 1.06 * fitting ? fitting : wanted;
}

// A frame of another size shows either more of the same, or the same at another resolution. Cheapest first.
inline std::vector<double> likely_scales(const Model& model, const cv::Mat& frame, const Exemplars& exemplars) {
  double stretch = 0;
  for (const Exemplar& one : exemplars) stretch += std::sqrt(frame.total() / (one.picture_size.x * one.picture_size.y));
  stretch /= exemplars.size();
  const auto scale = [&](double factor) { return first_scale(model, frame, typical_side(exemplars) * factor); };
  if (1 / 1.7 < stretch && stretch < 1.7) return {scale(1)};
  return {scale(std::max(stretch, 1.0)), scale(std::min(stretch, 1.0))};
}

// The objects in an 8-bit BGR frame that are of the prompt's kind.
inline Finds count(const Model& model, const cv::Mat& frame, const Prompt& prompt) {
  Survey survey(model, frame, prompt);
  if (const Exemplars shown = shown_in(frame, prompt.positives); !shown.empty())
    return survey.tally(first_scale(model, frame, typical_side(shown)));
  const double scale = survey.search(likely_scales(model, frame, prompt.positives));
  if (!scale) return {};
  if (survey.is_sure(scale)) return survey.tally(scale);

  // The kind looks different here, so its likeliest finds join the exemplars.
  Exemplars local;
  for (const Find& one : survey.likeliest(scale))
    local.push_back(make_exemplar(model, frame, one.point, {std::max(one.size.x, 2.0), std::max(one.size.y, 2.0)}));
  if (local.empty()) return {};
  Prompt wider = prompt;
  wider.positives.insert(wider.positives.begin(), local.begin(), local.end());
  return Survey(model, frame, wider).tally(first_scale(model, frame, typical_side(local)));
}
