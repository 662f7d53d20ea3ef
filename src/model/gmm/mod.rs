//! Acoustic models of diagonal Gaussian mixtures.
