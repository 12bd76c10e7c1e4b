# ctest runs skerry_gpu_tests on lavapipe, Mesa's Vulkan driver for CPUs, also on a machine with a GPU.

# The layers print their messages, and the program goes on.
set(complaint "Validation (Error|Warning|Performance)|VUID-|SYNC-HAZARD")
set(layers VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation)
set(checks ${layers} VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set(assisted_checks ${layers} VK_LAYER_GPUAV_ENABLE=1 VK_LAYER_VALIDATE_CORE=0 VK_LAYER_REPORT_FLAGS=error
    SKERRY_TEST_BOUNDS=0)

# A complaint fails the test. With BREAKING, it runs only that disabled test, which must get one.
function(add_gpu_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BREAKING;ONLY_IN" "ENVIRONMENT")
  set(options --gtest_brief=1)
  set(verdict FAIL_REGULAR_EXPRESSION)
  if(arg_BREAKING)
    set(options --gtest_also_run_disabled_tests --gtest_filter=GpuValidation.DISABLED_${arg_BREAKING})
    set(verdict PASS_REGULAR_EXPRESSION)
  endif()
  add_test(NAME ${name} COMMAND skerry_gpu_tests ${options} CONFIGURATIONS ${arg_ONLY_IN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  list(APPEND arg_ENVIRONMENT SKERRY_TEST_BACKEND=vulkan "VK_LOADER_DRIVERS_SELECT=lvp_icd*"
       SKERRY_GPU_CACHE=${PROJECT_SOURCE_DIR}/build/gpu-cache)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${arg_ENVIRONMENT}" ${verdict} ${complaint})
endfunction()

if(SKERRY_SANITIZE)
  # The driver is not instrumented, and an open device is never freed.
  add_gpu_test(gpu ENVIRONMENT ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=ignore_noninstrumented_modules=1)
  return()
endif()

add_gpu_test(gpu_subgroups_of_4 ENVIRONMENT ${checks} LP_NATIVE_VECTOR_WIDTH=128)
# The kernels' own checks of their indices change their code, so this run is without them.
add_gpu_test(gpu_subgroups_of_8 ENVIRONMENT ${checks} LP_NATIVE_VECTOR_WIDTH=256 SKERRY_TEST_BOUNDS=0)
add_gpu_test(gpu_layers_complain ENVIRONMENT ${checks} BREAKING TooManyBlocks)

# `./dev test --full` runs these on a newer lavapipe.
add_gpu_test(new_lavapipe ONLY_IN NewLavapipe ENVIRONMENT ${layers} VK_LAYER_VALIDATE_SYNC=1)
add_gpu_test(new_lavapipe_assisted ONLY_IN NewLavapipe ENVIRONMENT ${assisted_checks})
add_gpu_test(new_lavapipe_complains ONLY_IN NewLavapipe ENVIRONMENT ${assisted_checks}
             BREAKING AStoreBeyondItsBuffer)
