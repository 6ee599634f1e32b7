/* Starts the SYCL runtime, with no need of its compiler. */
struct vector {
  void *begin, *end, *room;
};
struct vector get_platforms(void) __asm__("_ZN4sycl3_V18platform13get_platformsEv");

int main(void) {
  struct vector platforms = get_platforms();
  return platforms.begin == platforms.end;
}
