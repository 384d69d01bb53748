//! Inference for the sparse network family.
