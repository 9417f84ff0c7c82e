// The clone is needless, the scratch buffer is never used, and one dealloc condition is false.
func.func @first_element(%input: memref<4xf32>) -> f32 {
  %zero = arith.constant 0 : index
  %scratch = memref.alloc() : memref<4xf32>
  %copy = bufferization.clone %input : memref<4xf32> to memref<4xf32>
  %element = memref.load %copy[%zero] : memref<4xf32>
  memref.dealloc %copy : memref<4xf32>
  return %element : f32
}

func.func @release(%kept: memref<4xf32>, %owned: memref<4xf32>, %is_owned: i1) {
  %false = arith.constant false
  bufferization.dealloc (%kept, %owned : memref<4xf32>, memref<4xf32>) if (%false, %is_owned)
  return
}
