// A mock Level Zero driver that needs no GPU, for Intel's real loader and adapters to run on.
//
// Its memory is the host's, and its kernels run on Intel's OpenCL driver for CPUs. The variables:
//
//   MOCK_OPENCL    The path of that driver.
//   MOCK_DEVICES   How many devices there are. Only the first two are each other's peers.
//   MOCK_IS_NEW    Pose as Battlemage, for which UR picks its v2 adapter.
//   MOCK_IS_LATE   Run no command until the host waits for it, or keeps polling it.
//   MOCK_REFUSES_COPIES   A module with an earlier one's kernels fails to build (1) or launch (2).
//
// The loader asks for one table of functions at a time, and each file here fills some.
#include "commands.hpp"
#include "devices.hpp"
#include "events.hpp"
#include "kernels.hpp"
#include "memory.hpp"

TABLE(Image, image) {}

struct _ze_sampler_handle_t {};
TABLE(Sampler, sampler) {
  table.pfnCreate = [](auto, auto, auto, auto *made) {
    return *made = new _ze_sampler_handle_t, OK;
  };
  table.pfnDestroy = destroy;
}
