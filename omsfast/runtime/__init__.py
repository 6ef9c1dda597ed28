"""How kernels are compiled, vectorised and spread over threads. Knows nothing of textures."""
