// CUDA's and HIP's calls under one name. ST_GPU is not defined in the cpu flavour.
#pragma once

#include <starpu.h>

#if defined(STARTILE_CUDA)
#define ST_GPU(name) cuda##name
#elif defined(STARTILE_HIP)
#define ST_GPU(name) hip##name
#endif
