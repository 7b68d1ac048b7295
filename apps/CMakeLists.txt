add_library(startile_formats STATIC
  formats/fits.cpp formats/lens_maps.cpp formats/par.cpp formats/par_syntax.cpp formats/picture.cpp formats/points.cpp
  formats/potfile.cpp formats/text.cpp)
target_link_libraries(startile_formats PUBLIC startile_tasks PRIVATE PNG::PNG)

add_executable(startile
  cli/bench.cpp cli/command.cpp cli/devices.cpp cli/invocation.cpp cli/lens.cpp cli/lens_maps.cpp cli/lens_points.cpp
  cli/main.cpp cli/models.cpp bench/empty_tasks.cpp bench/lens.cpp)
target_link_libraries(startile PRIVATE startile_formats CLI11::CLI11)
