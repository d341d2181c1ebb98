# iqagl complexity: the paper's Table 2. resnet50 and vit_b8 are whole backbones, on one image.
metrics: [iqagl, iqagl-paper, brisque, musiq, resnet50, vit_b8]
width: 224
height: 224
