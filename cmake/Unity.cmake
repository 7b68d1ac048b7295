# startile_unite(TARGET) compiles the target's C++ files in groups, if STARTILE_UNITY is on. A group is one translation
# unit, so the templates that its files share are compiled once. Call it after the target's last source is added.
#
# A group is the files under one second-level folder, such as tasks/radio, that have the same COMPILE_OPTIONS. CMake's
# own UNITY_BUILD would leave out every file that has options, such as those that include casacore. A file stays alone
# if it has SKIP_UNITY_BUILD_INCLUSION or COMPILE_DEFINITIONS, or is generated.
function(startile_unite target)
  if(NOT STARTILE_UNITY)
    return()
  endif()
  get_target_property(home ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  set(alone "")
  set(groups "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${home} NORMALIZE OUTPUT_VARIABLE file)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    foreach(property IN ITEMS SKIP_UNITY_BUILD_INCLUSION SKIP_PRECOMPILE_HEADERS COMPILE_DEFINITIONS COMPILE_OPTIONS)
      get_property(its_${property} SOURCE ${file} TARGET_DIRECTORY ${target} PROPERTY ${property})
    endforeach()
    if(its_SKIP_UNITY_BUILD_INCLUSION OR its_COMPILE_DEFINITIONS OR NOT path MATCHES "^(runtime|codelets|tasks|apps)/.*\\.cpp$")
      list(APPEND alone ${source})
      continue()
    endif()

    string(REGEX MATCH "^[^/]+/([^/]+/)?" folder ${path})
    string(MAKE_C_IDENTIFIER "${folder}group${its_COMPILE_OPTIONS}" name)
    set(group ${PROJECT_BINARY_DIR}/unity/${target}/${name}.cpp)
    list(APPEND groups ${group})
    string(APPEND includes_of_${name} "#include \"${file}\"\n")
    foreach(property IN ITEMS SKIP_PRECOMPILE_HEADERS COMPILE_OPTIONS)
      if(its_${property})
        set_property(SOURCE ${group} TARGET_DIRECTORY ${target} PROPERTY ${property} ${its_${property}})
      endif()
    endforeach()
  endforeach()

  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    cmake_path(GET group STEM name)
    file(CONFIGURE OUTPUT ${group} CONTENT "${includes_of_${name}}" @ONLY)
  endforeach()
  set_property(TARGET ${target} PROPERTY SOURCES ${groups} ${alone})
  # GCC allows a member whose type is in an unnamed namespace only in the main file, and a group includes its files.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
