#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "scratch.h"

namespace tercel::plain {

namespace fourier {

// Unlike std::complex, it may lie in uninitialised memory, and multiplies without a library call.
struct Complex {
  double re;
  double im;

  Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
  Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  Complex conjugate() const { return {re, -im}; }
};

// exp(-2 pi i k / n)
inline Complex root_of_unity(int64_t k, int64_t n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

// The forward transform of one length. A power of two is done by radix-2 butterflies, and any other length as a
// convolution with a chirp (Bluestein's algorithm), which takes two such transforms.
class Transform {
 public:
  static int64_t padded(int64_t length) {
    return static_cast<int64_t>(
        std::bit_ceil<uint64_t>(std::has_single_bit<uint64_t>(length) ? length : 2 * length - 1));
  }

  Transform(int64_t length, Scratch scratch)
      : length_(length),
        padded_(padded(length)),
        roots_(scratch.take<Complex>(padded_ / 2)),
        signal_(scratch.take<Complex>(padded_)) {
    const int64_t quarter = padded_ / 4;
    for (int64_t k = 0; k < padded_ / 2; ++k) {
      roots_[k] = quarter == 0 || k < quarter ? root_of_unity(k, padded_) : roots_[k - quarter] * Complex{0, -1};
    }
    if (padded_ != length_) make_chirp(scratch);
  }

  // What `run` transforms in place.
  std::span<Complex> signal() const { return signal_.first(length_); }

  void run() const {
    if (chirp_.empty()) return butterflies(signal_);
    for (int64_t k = 0; k < length_; ++k) signal_[k] = signal_[k] * chirp_[k];
    std::fill(signal_.begin() + length_, signal_.end(), Complex{});
    butterflies(signal_);
    // Between two conjugations, the forward transform is the inverse one.
    for (int64_t k = 0; k < padded_; ++k) signal_[k] = (signal_[k] * filter_[k]).conjugate();
    butterflies(signal_);
    for (int64_t k = 0; k < length_; ++k) signal_[k] = signal_[k].conjugate() * chirp_[k];
  }

 private:
  void make_chirp(Scratch scratch) {
    chirp_ = scratch.take<Complex>(length_);
    filter_ = scratch.take<Complex>(padded_);
    std::fill(filter_.begin(), filter_.end(), Complex{});
    const Complex scale{1 / static_cast<double>(padded_), 0};
    for (int64_t k = 0, square = 0; k < length_; square = (square + 2 * k + 1) % (2 * length_), ++k) {
      chirp_[k] = root_of_unity(square, 2 * length_);
      filter_[k] = filter_[(padded_ - k) % padded_] = chirp_[k].conjugate() * scale;
    }
    butterflies(filter_);
  }

  void butterflies(std::span<Complex> x) const {
    for (int64_t i = 1, reversed = 0; i < padded_; ++i) {
      int64_t bit = padded_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed |= bit;
      if (i < reversed) std::swap(x[i], x[reversed]);
    }
    for (int64_t half = 1, step = padded_ / 2; half < padded_; half *= 2, step /= 2) {
      for (int64_t start = 0; start < padded_; start += 2 * half) {
        for (int64_t k = 0; k < half; ++k) {
          const Complex even = x[start + k];
          const Complex odd = x[start + half + k] * roots_[k * step];
          x[start + k] = even + odd;
          x[start + half + k] = even - odd;
        }
      }
    }
  }

  int64_t length_;
  int64_t padded_;
  std::span<Complex> roots_;
  std::span<Complex> signal_;
  std::span<Complex> chirp_;
  std::span<Complex> filter_;  // The transform of the conjugate chirp, over the padded length.
};

}  // namespace fourier

inline int64_t fft_scratch_bytes(int64_t length) {
  const int64_t padded = fourier::Transform::padded(length);
  return Scratch::bytes<fourier::Complex>(padded / 2 + padded + (padded == length ? 0 : length + padded));
}

// `x` is [..., length, 2].
template <class T>
void fft(bool inverse, std::span<const T> x, int64_t length, std::span<T> result, Scratch scratch) {
  const fourier::Transform transform(length, scratch);
  const double sign = inverse ? -1 : 1;
  const double scale = inverse ? 1 / static_cast<double>(length) : 1;
  for (size_t from = 0, to = 0; from < x.size();) {
    for (fourier::Complex& z : transform.signal()) {
      z = {x[from], sign * x[from + 1]};
      from += 2;
    }
    transform.run();
    for (const fourier::Complex& z : transform.signal()) {
      result[to++] = static_cast<T>(scale * z.re);
      result[to++] = static_cast<T>(scale * sign * z.im);
    }
  }
}

}  // namespace tercel::plain
