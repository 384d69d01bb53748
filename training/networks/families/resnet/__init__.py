"""`resnet-BxF`: a residual network of B blocks and F filters."""
