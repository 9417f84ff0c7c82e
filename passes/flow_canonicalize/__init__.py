"""After the folders of IREE's flow dialect, for today's ops and those of 2020."""

from irstore.rewrite import Pass

from . import closures, globals, tensors

PASS = Pass(
    "flow-canonicalize",
    [
        closures.closure_drop_unused_operands,
        closures.closure_merge_duplicate_operands,
        closures.closure_drop_unused_results,
        globals.fold_immutable_global_load,
        globals.propagate_load_address,
        globals.propagate_store_address,
        globals.erase_redundant_global_store,
        tensors.fold_reshape_identity,
        tensors.fold_reshape_chain,
        tensors.fold_load_constant,
        tensors.fold_store_constant,
        tensors.fold_splat_constant,
        tensors.fold_clone,
        tensors.fold_slice_constant,
        tensors.fold_update_constant,
        tensors.fold_update_whole,
    ],
    summary="Trim closures, fold globals, and fold flow.tensor ops.",
    on_module=[globals.inline_constant_initializer],
)
