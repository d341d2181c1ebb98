"""The network. Tensors in, tensors out; it needs only torch, torchvision and timm."""
