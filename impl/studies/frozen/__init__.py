"""The studies that train nothing: they audit earlier checkpoints, in float64."""
