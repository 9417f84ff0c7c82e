MLIR_OPT ?= mlir-opt-22

optimized.mlir: clean.mlir
	irstore exec -- $(MLIR_OPT) $< -o $@ --pass-pipeline='builtin.module(func.func(canonicalize,cse))'

# Make goes by times alone, and irstore leaves an unchanged output untouched: hence the touch.
clean.mlir: ../buffers.mlir
	irstore run $< -o $@ --load ../double_negation.py -p default,double-negation --depfile $@.d
	touch $@

-include clean.mlir.d
