"""Training of `occlusion_gpr`. Inference imports none of it."""
