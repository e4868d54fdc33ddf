"""From images and contours to outlines, and from outlines to Fourier coefficients."""
