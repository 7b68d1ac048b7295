add_library(startile_tasks STATIC lens/cosmology.cpp lens/deflectors.cpp lens/maps.cpp lens/model.cpp lens/points.cpp)
target_link_libraries(startile_tasks PUBLIC startile_codelets)
