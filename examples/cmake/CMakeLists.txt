cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES NONE)

execute_process(COMMAND irstore --cmake-dir OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
include("${folder}/Irstore.cmake")
find_program(MLIR_OPT NAMES mlir-opt-22 mlir-opt REQUIRED)

irstore_run(OUTPUT clean.mlir INPUT ../buffers.mlir PASSES default,double-negation LOAD ../double_negation.py)
irstore_exec(OUTPUT optimized.mlir INPUT "${CMAKE_CURRENT_BINARY_DIR}/clean.mlir"
             COMMAND "${MLIR_OPT}" "--pass-pipeline=builtin.module(func.func(canonicalize,cse))")
add_custom_target(model ALL DEPENDS optimized.mlir)
