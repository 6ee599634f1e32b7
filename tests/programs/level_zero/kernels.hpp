// Modules and kernels, which are those of the OpenCL driver.
#pragma once

#include "binaries.hpp"
#include "devices.hpp"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>

#include <array>
#include <numeric>
#include <set>

// The driver is called directly, so that no layer of OpenCL's loader sees it.
inline void *opencl_function(const char *name) {
  static void *library = dlopen(std::getenv("MOCK_OPENCL"), RTLD_NOW | RTLD_NODELETE);
  return dlsym(library, name);
}
#define CL(function) reinterpret_cast<decltype(&function)>(opencl_function(#function))

struct Cpu {
  cl_platform_id platform;
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;

  Cpu() {
    CL(clGetPlatformIDs)(1, &platform, nullptr);
    CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    context = CL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = CL(clCreateCommandQueueWithProperties)(context, device, nullptr, nullptr);
  }
};

inline Cpu &cpu() {
  static Cpu one;
  return one;
}

struct _ze_module_build_log_handle_t {};
struct _ze_module_handle_t {
  std::string binary;
  std::vector<std::string> kernel_names;
  cl_program program;
  bool is_copy; // an earlier module has had the same kernels
};
using Module = _ze_module_handle_t;

// An id's value has the size of its type, which is found by trying each.
inline void specialize(cl_program program, const ze_module_constants_t *constants) {
  for (uint32_t i = 0; constants && i < constants->numConstants; i++)
    for (size_t size : {1, 2, 4, 8})
      if (CL(clSetProgramSpecializationConstant)(program, constants->pConstantIds[i], size,
                                                 constants->pConstantValues[i]) == CL_SUCCESS)
        break;
}

// Of several inputs it builds the first. The rest are SYCL's libraries, which the CPU driver has.
inline ze_result_t create_module(ze_context_handle_t, ze_device_handle_t,
                                 const ze_module_desc_t *description, Module **made,
                                 ze_module_build_log_handle_t *log) {
  auto *linked = static_cast<ze_module_program_exp_desc_t *>(
      chained(description, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC));
  std::string input((const char *)(linked ? linked->pInputModules[0] : description->pInputModule),
                    linked ? linked->inputSizes[0] : description->inputSize);
  bool is_native = description->format == ZE_MODULE_FORMAT_NATIVE;
  std::string spirv = is_native ? spirv_in(input) : input;
  if (log)
    *log = new _ze_module_build_log_handle_t;
  cl_program program =
      CL(clCreateProgramWithIL)(cpu().context, spirv.data(), spirv.size(), nullptr);
  specialize(program, linked ? linked->pConstants ? linked->pConstants[0] : nullptr
                             : description->pConstants);
  if (CL(clBuildProgram)(program, 1, &cpu().device, "", nullptr, nullptr) != CL_SUCCESS)
    return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  static auto &seen = *new std::set<std::vector<std::string>>;
  auto names = entry_points_of(spirv);
  LOCK_ENGINE;
  bool is_copy = !seen.insert(names).second;
  if (is_copy && setting("MOCK_REFUSES_COPIES") == 1)
    return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  return *made = new Module{is_native ? input : zebin_of(spirv), names, program, is_copy}, OK;
}

TABLE(Module, module) {
  table.pfnCreate = create_module;
  table.pfnDestroy = destroy;
  table.pfnDynamicLink = [](auto, auto, auto *log) {
    return log ? (*log = new _ze_module_build_log_handle_t, OK) : OK;
  };
  table.pfnGetProperties = [](auto, auto *properties) { return properties->flags = 0, OK; };
  table.pfnGetNativeBinary = [](Module *module, size_t *size, uint8_t *binary) {
    return give_bytes(size, binary, module->binary);
  };
  table.pfnGetKernelNames = [](Module *module, uint32_t *count, const char **names) {
    auto &own = module->kernel_names;
    return give_list(count, names, own.size(), [&](auto &name, int i) { name = own[i].c_str(); });
  };
  table.pfnGetGlobalPointer = [](Module *module, const char *name, size_t *size, void **pointer) {
    using Find = cl_int (*)(cl_device_id, cl_program, const char *, size_t *, void **);
    auto find = (Find)CL(clGetExtensionFunctionAddressForPlatform)(
        cpu().platform, "clGetDeviceGlobalVariablePointerINTEL");
    bool is_found = find(cpu().device, module->program, name, size, pointer) == CL_SUCCESS;
    return is_found ? OK : ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
  };
}

TABLE(ModuleBuildLog, module_build_log) {
  table.pfnDestroy = destroy;
  table.pfnGetString = [](auto, size_t *size, char *text) {
    return give_bytes(size, text, std::string(1, '\0'));
  };
}

struct _ze_kernel_handle_t {
  std::string name;
  cl_kernel kernel;
  bool is_copy;
  std::array<size_t, 3> group{1, 1, 1}, offset{};

  // Level Zero does not say whether eight bytes are a pointer, or whether none are local memory.
  ze_result_t set(uint32_t index, size_t size, const void *value) {
    const void *zero = nullptr;
    bool is_set = CL(clSetKernelArg)(kernel, index, size, value) == CL_SUCCESS;
    if (!is_set && size == sizeof zero)
      is_set = value ? !CL(clSetKernelArgSVMPointer)(kernel, index, *(void *const *)value)
                     : !CL(clSetKernelArg)(kernel, index, size, &zero);
    return is_set ? OK : ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  }

  // The work of a launch, with the arguments as they are now.
  std::function<void()> launch(const ze_group_count_t &groups) const {
    std::shared_ptr<_cl_kernel> copy(CL(clCloneKernel)(kernel, nullptr), CL(clReleaseKernel));
    std::array<size_t, 3> range{groups.groupCountX * group[0], groups.groupCountY * group[1],
                                groups.groupCountZ * group[2]};
    return [copy, range, group = group, offset = offset] {
      CL(clEnqueueNDRangeKernel)(cpu().queue, copy.get(), 3, offset.data(), range.data(),
                                 group.data(), 0, nullptr, nullptr);
      CL(clFinish)(cpu().queue);
    };
  }
};
using Kernel = _ze_kernel_handle_t;

inline ze_result_t describe_kernel(Kernel *kernel, ze_kernel_properties_t *properties) {
  enum { MAX_GROUP_SIZE = 0x10013 };
  struct MaxGroupSize : ze_base_properties_t {
    uint32_t size;
  };
  if (auto *limit = static_cast<MaxGroupSize *>(chained(properties, MAX_GROUP_SIZE)))
    limit->size = MAX_GROUP;
  auto &p = *properties = {properties->stype, properties->pNext};
  size_t required[3];
  CL(clGetKernelInfo)(kernel->kernel, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &p.numKernelArgs,
                      nullptr);
  CL(clGetKernelWorkGroupInfo)(kernel->kernel, cpu().device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                               sizeof required, required, nullptr);
  p.requiredGroupSizeX = required[0], p.requiredGroupSizeY = required[1];
  p.requiredGroupSizeZ = required[2];
  p.maxSubgroupSize = 16, p.maxNumSubgroups = MAX_GROUP / 16;
  return OK;
}

TABLE(Kernel, kernel) {
  table.pfnCreate = [](Module *module, auto *description, Kernel **made) {
    cl_kernel kernel = CL(clCreateKernel)(module->program, description->pKernelName, nullptr);
    if (!kernel)
      return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    return *made = new Kernel{description->pKernelName, kernel, module->is_copy}, OK;
  };
  table.pfnDestroy = destroy;
  table.pfnGetProperties = describe_kernel;
  table.pfnGetName = [](Kernel *kernel, size_t *size, char *name) {
    return give_bytes(size, name, kernel->name + '\0');
  };
  table.pfnSetArgumentValue = [](Kernel *kernel, auto... argument) {
    return kernel->set(argument...);
  };
  table.pfnSetGroupSize = [](Kernel *kernel, auto... sizes) {
    if (kernel->is_copy && setting("MOCK_REFUSES_COPIES") == 2)
      return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    return kernel->group = {sizes...}, OK;
  };
  table.pfnSuggestGroupSize = [](auto, uint32_t range, auto, auto, auto *x, auto *y, auto *z) {
    return *x = std::gcd(range, 256u), *y = *z = 1, OK;
  };
  table.pfnSetIndirectAccess = succeed;
  table.pfnSetCacheConfig = succeed;
}

TABLE(KernelExp, kernel_exp) {
  table.pfnSetGlobalOffsetExp = [](Kernel *kernel, auto... offsets) {
    return kernel->offset = {offsets...}, OK;
  };
}
