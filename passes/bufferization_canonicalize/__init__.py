"""After the canonicalization patterns of MLIR's bufferization dialect."""

from irstore.rewrite import Pass

from . import allocations, clones, conversions

PASS = Pass(
    "bufferization-canonicalize",
    [
        allocations.alloc_tensor_static_dims,
        allocations.dim_of_alloc_tensor,
        clones.clone_of_cast,
        clones.erase_unused_clone,
        clones.elide_clone,
        conversions.to_tensor_of_to_buffer,
        conversions.dim_of_to_tensor,
        conversions.to_buffer_of_to_tensor,
        conversions.to_buffer_of_cast,
        conversions.load_of_to_buffer,
        conversions.dim_of_to_buffer,
    ],
    summary="Fold clones, tensor allocations, and conversions between tensors and buffers.",
)
