# Makes a wheel of a finished build, HEDDLE_BUILD, without compiling. See tools/package.sh.
cmake_minimum_required(VERSION 3.25)
project(HeddleWheel LANGUAGES NONE)
include(../Install.cmake)
add_custom_target(heddle_command) # what pyproject.toml asks to build
