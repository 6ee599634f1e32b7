// SYCL's images.
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#include "harness.hpp"

using Mode = sycl::access::mode;
using Coordinates = sycl::coordinate_normalization_mode;
constexpr int EDGE = 8;

sycl::image<2> new_image() {
  return {sycl::image_channel_order::rgba, sycl::image_channel_type::unorm_int8, {EDGE, EDGE}};
}

void paint(sycl::queue &q, sycl::image<2> &image, size_t rows) {
  q.submit([&](sycl::handler &h) {
    auto to = image.get_access<sycl::float4, Mode::write>(h);
    h.parallel_for(sycl::range<1>(EDGE * rows), [=](Id i) {
      to.write(sycl::int2(i[0] % EDGE, i[0] / EDGE), sycl::float4(1)); // image-out-of-bounds
    });
  });
}

CASE(image_is_written_past_its_last_row) {
  auto image = new_image();
  paint(q, image, EDGE + bug);
  q.wait();
}

CASE(last_row_of_an_image_is_not_written) {
  int *out = filled(q, 0);
  auto image = new_image();
  paint(q, image, EDGE - bug);
  q.submit([&](sycl::handler &h) {
    auto from = image.get_access<sycl::float4, Mode::read>(h);
    h.parallel_for(ALL, [=](Id i) {
      out[i] = 3 * from.read(sycl::int2(0, i[0] % EDGE))[0]; // unwritten-value
    });
  });
  check_and_free(q, out, 3);
}

CASE(integer_coordinates_through_a_normalized_sampler) {
  int *out = filled(q, 0);
  std::vector<int> white(EDGE * EDGE, -1);
  sycl::image<2> image(white.data(), sycl::image_channel_order::rgba,
                       sycl::image_channel_type::unorm_int8, {EDGE, EDGE});
  sycl::sampler sampler(bug ? Coordinates::normalized : Coordinates::unnormalized,
                        sycl::addressing_mode::clamp_to_edge, sycl::filtering_mode::nearest);
  q.submit([&](sycl::handler &h) {
    auto from = image.get_access<sycl::float4, Mode::read>(h);
    h.parallel_for(ALL, [=](Id i) {
      out[i] = 3 * from.read(sycl::int2(i[0], 0), sampler)[0]; // invalid-sampler
    });
  });
  check_and_free(q, out, 3);
}
