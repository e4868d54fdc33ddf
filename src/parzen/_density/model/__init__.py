"""What a fitted density is: kernels on warped axes, with its exact marginals and conditionals."""
