# Links an installed Tercel: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(TercelExamples LANGUAGES C CXX)

find_package(Tercel 0.1 REQUIRED)

add_executable(run_from_c run.c)
target_link_libraries(run_from_c PRIVATE tercel::tercel)

add_executable(run_from_cxx run.cc)
target_link_libraries(run_from_cxx PRIVATE tercel::tercel)

add_executable(compare compare.cc)
target_link_libraries(compare PRIVATE tercel::tools)
