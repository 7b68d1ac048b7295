# The tools and libraries of a build without root: see docs/install.md. `mpich` may replace `openmpi`.
name: startile
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Tools
  - c-compiler
  - cxx-compiler
  - cmake
  - curl
  - make
  - ninja
  - pkg-config
  # Libraries
  - openmpi
  - libhwloc
  - libxml2-devel # hwloc's pkg-config file asks for it.
  - libhwy
  - ocl-icd
  - opencl-headers
  - fftw
  - eigen
  - casacore
  - cfitsio
  - hdf5
  - libdeflate
  - libgdal-core
  - icu
  - cairo
  - font-ttf-dejavu-sans-mono # Despite its name, this holds DejaVu Sans.
  - zlib
  - pugixml
  - fmt
  - nlohmann_json
  - cli11
  # The Python package
  - python>=3.10
  - nanobind
  - numpy
