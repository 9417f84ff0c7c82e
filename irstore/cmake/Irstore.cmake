# Build rules that go through irstore. Needs CMake 3.20.
#
#   irstore_run(OUTPUT out.mlir INPUT in.mlir [PASSES default,mine] [LOAD mine.py ...])
#   irstore_exec(OUTPUT out.mlir INPUT in.mlir COMMAND mlir-opt --pass-pipeline=...)
#
# Outputs are relative to the current binary folder, and other files to the current source folder.

find_program(IRSTORE_EXECUTABLE irstore REQUIRED)
set(IRSTORE_DB "${CMAKE_BINARY_DIR}/.irstore/store.db" CACHE FILEPATH "The store that irstore keeps its results in")

function(irstore_run)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "OUTPUT;INPUT;PASSES" "LOAD")
  cmake_path(ABSOLUTE_PATH arg_INPUT)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  set(flags "")
  if(arg_PASSES)
    list(APPEND flags -p "${arg_PASSES}")
  endif()
  foreach(file IN LISTS arg_LOAD)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND flags --load "${file}")
  endforeach()
  # An unchanged output is left untouched. Only Ninja remembers that; Make would run the rule for ever.
  set(touch "")
  if(NOT CMAKE_GENERATOR MATCHES "Ninja")
    set(touch COMMAND "${CMAKE_COMMAND}" -E touch_nocreate "${arg_OUTPUT}")
  endif()
  add_custom_command(
    OUTPUT "${arg_OUTPUT}"
    COMMAND "${IRSTORE_EXECUTABLE}" run --db "${IRSTORE_DB}" "${arg_INPUT}" -o "${arg_OUTPUT}"
            --depfile "${arg_OUTPUT}.d" ${flags}
    ${touch}
    DEPENDS "${arg_INPUT}"
    DEPFILE "${arg_OUTPUT}.d"
    VERBATIM)
endfunction()

function(irstore_exec)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "OUTPUT;INPUT" "COMMAND")
  cmake_path(ABSOLUTE_PATH arg_INPUT)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_custom_command(
    OUTPUT "${arg_OUTPUT}"
    COMMAND "${IRSTORE_EXECUTABLE}" exec --db "${IRSTORE_DB}" -- ${arg_COMMAND} "${arg_INPUT}" -o "${arg_OUTPUT}"
    DEPENDS "${arg_INPUT}"
    VERBATIM)
endfunction()
