// Count one kind: find its scale, zoom where its objects crowd, and look from afar where they are large.
// Follows pcsdk/counting/survey.py, which gives the reason for each number.
#pragma once

#include "crowds.hpp"

class Survey {
 public:
  Survey(const Model& model, const cv::Mat& frame, const Prompt& prompt)
      : model_(model), frame_(frame), prompt_(prompt) {}

  // For a prompt from another picture: the scale that suits the objects here, or zero if the kind is absent.
  double search(const std::vector<double>& likely) {
    std::vector<double> starts = likely, tried;
    starts.push_back(*std::min_element(likely.begin(), likely.end()) / AFAR);
    const auto merit = [&](double one) {
      return fit(one) + CLEARLY * (std::count(likely.begin(), likely.end(), one) && fit(one) > 0);
    };
    for (double scale : starts) {
      const auto is_near = [&](double done) { return std::abs(std::log2(scale / done)) < 0.3; };
      for (int step = 0; step < 3 && scale && std::none_of(tried.begin(), tried.end(), is_near); ++step) {
        tried.push_back(scale);
        scale = corrected(scale);
      }
      std::stable_sort(tried.begin(), tried.end(), [&](double a, double b) { return merit(a) > merit(b); });
      if (fit(tried[0]) > GOOD_FIT) break;
    }
    return fit(tried[0]) > 0 ? tried[0] : 0;
  }

  Finds tally(double scale) {
    const auto is_usual = [&](const Find& one) { return std::abs(std::log(side(one, scale))) < 0.3; };
    usual_likeness_ = likeness(where(look(scale, SURE), is_usual));
    least_side_ = is_littered(scale) ? SMALL * model_.object_side / scale : 0;
    return add_large(refine(passes_.at(scale)), scale);
  }

  bool is_sure(double scale) {
    double total = 0;
    for (const Find& one : look(scale, HINT)) total += one.score;
    return fit(scale) > std::min(SURE_FIT, 0.8 * total / (total + 1));
  }

  // The few finds of about the right size that are most surely of the kind.
  Finds likeliest(double scale) {
    const auto fits = [&](const Find& one) { return side(one, scale) > SMALL && side(one, scale) < 2; };
    return best(where(look(scale, model_.threshold), fits), 3, [](auto& one) { return one.score * one.likeness; });
  }

 private:
  static constexpr double TINY = 0.55, SMALL = 0.7, LARGE = 1.6, CLOSE = 0.45, LEAST_PART = 3, CROWD = 4,
                          CROWD_SHARE = 0.45;
  static constexpr double HINT = 0.25, SURE = 0.6, AFAR = 3, GOOD_FIT = 0.4, SURE_FIT = 0.5;
  static constexpr double CLEARLY = 0.25, LONE = 0.25, STRANGE = 0.3, VERY_STRANGE = 0.5, FAINT = 0.75;

  static double likeness(const Finds& found) {
    return quantile(found, 0.5, [](const Find& one) { return one.likeness; });
  }

  double side(const Find& one, double scale) const { return one.side() * scale / model_.object_side; }

  Finds larger(const Finds& found, double scale, double limit) const {
    return where(found, [&](const Find& one) { return side(one, scale) > limit; });
  }

  Finds look(double scale, double score) {
    auto& patches = passes_[scale];
    if (patches.empty()) patches = scan(model_, frame_, prompt_, whole(frame_), scale);
    return above(stitch({patches.begin(), patches.end()}), score);
  }

  // A better scale, going by the sizes found at this one, or zero.
  double corrected(double scale) {
    if (!fit(scale)) return 0;
    double sum = 0, weight = 0;
    for (const Find& one : look(scale, HINT)) {
      sum += one.score * one.score * std::log2(side(one, scale));
      weight += one.score * one.score;
    }
    const double octaves = sum / weight;
    return std::abs(octaves) > 0.6 ? std::min(scale * std::pow(2, -nearest(2.6 * octaves) / 2.0), MAX_SCALE) : 0;
  }

  // How sure the network is at this scale, in 0..1. Zero if nothing that it finds is like the exemplars.
  double fit(double scale) {
    const Finds hints = look(scale, HINT);
    const auto kinship = [&](double share) { return quantile(hints, share, [](auto& one) { return one.kinship; }); };
    const double faintness = std::max(FAINT - quantile(hints, 1, [](auto& one) { return one.score; }), 0.0);
    if (std::max(kinship(0.8), kinship(1) - LONE) - 0.3 * faintness < model_.least_likeness) return 0;
    double sum = 0, total = 1;
    for (const Find& one : hints) {
      sum += one.score * one.score * std::exp(-0.35 * std::pow(std::log2(side(one, scale)), 2));
      total += one.score;
    }
    return sum / total;
  }

  // Tiny finds with few of middling size may be debris, so look closely.
  bool is_littered(double scale) {
    const Finds found = look(scale, model_.threshold);
    const auto under = [&](double limit) {
      return where(found, [&](const Find& one) { return side(one, scale) < limit; });
    };
    const Finds tiny = under(TINY);
    const bool are_many = tiny.size() > std::max(CROWD, 8.0 * (under(0.8).size() - tiny.size()));
    if (!are_many || usual_likeness_ - likeness(tiny) < STRANGE) return false;
    const auto median = [&](auto measure) { return quantile(tiny, 0.5, measure); };
    const double finer = std::min(model_.object_side / median([](auto& one) { return one.side(); }), MAX_SCALE);
    const Pair centre(median([](auto& one) { return one.point.x; }), median([](auto& one) { return one.point.y; }));
    const Find middle = best(tiny, 1, [&](auto& one) { return -cv::norm(one.point - centre); })[0];
    const Window sample = around(middle.point, 2 * LEAST_PART * model_.object_side / finer, frame_);
    const auto patches = scan(model_, frame_, prompt_, sample, finer);
    const Finds close = above(stitch({patches.begin(), patches.end()}), model_.threshold);
    return usual_likeness_ - likeness(close) > STRANGE / 2;
  }

  // Splits each patch in four, and counts each crowded quarter again at twice the scale.
  Finds refine(const std::vector<Patch>& patches) const {
    std::vector<Part> parts;
    for (Patch patch : patches) {
      patch.found = where(patch.found, [&](const Find& one) { return one.side() > least_side_; });
      const Finds counted = above(patch.found, model_.threshold);
      const auto halves = [&](int length) {
        return length * patch.scale < 2 * LEAST_PART * model_.object_side ? 1 : 2;
      };
      const auto is_crowded = [&](Window quarter) { return crowded(counted, quarter, patch.scale); };
      auto quarters = split(patch.window, halves(patch.window.width), halves(patch.window.height));
      if (std::none_of(quarters.begin(), quarters.end(), is_crowded))
        parts.push_back({patch.window, patch.scale, counted});
      else
        for (Window quarter : quarters)
          parts.push_back({quarter, patch.scale, is_crowded(quarter) ? zoom(patch.within(quarter), counted) : counted});
    }
    return stitch(parts);
  }

  // Small objects of the kind grow more like the exemplars when enlarged. Other small things do not.
  Finds zoom(const Patch& patch, const Finds& coarse) const {
    const double finer = std::min(2 * patch.scale, MAX_SCALE);
    if (finer <= 1.3 * patch.scale) return read_crowd(patch, model_.threshold);
    const Finds fine = refine(scan(model_, frame_, prompt_, patch.window, finer));
    const double before = usual_likeness_ - likeness(inside(coarse, patch.window));
    const double after = usual_likeness_ - likeness(inside(fine, patch.window));
    if (before < STRANGE || after < (before > VERY_STRANGE ? STRANGE / 2 : STRANGE))
      return overlay(larger(coarse, finer, LARGE), fine);
    return larger(coarse, patch.scale, SMALL);
  }

  bool crowded(const Finds& found, Window part, double scale) const {
    const Finds within = inside(found, part);
    const Finds tight = where(within, [&](const Find& one) {
      const auto touches = [&](const Find& other) {
        return cv::norm(one.point - other.point) < CLOSE * model_.object_side / scale;
      };
      return side(one, scale) < SMALL || std::count_if(found.begin(), found.end(), touches) > 1;  // it touches itself
    });
    return tight.size() > std::max(CROWD, CROWD_SHARE * within.size());
  }

  Finds add_large(const Finds& found, double scale) {
    const bool room = std::min(frame_.cols, frame_.rows) * scale / AFAR > 1.5 * model_.object_side;
    if (!room || larger(look(scale, HINT), scale, LARGE).empty()) return found;
    const Finds large = larger(look(scale / AFAR, model_.threshold), scale, LARGE), joined = overlay(large, found);
    return larger(large, scale / AFAR, LARGE).empty() ? joined : add_large(joined, scale / AFAR);
  }

  const Model& model_;
  const cv::Mat& frame_;
  const Prompt& prompt_;
  std::map<double, std::vector<Patch>> passes_;  // over the whole frame, by scale
  double usual_likeness_ = 0, least_side_ = 0;
};
