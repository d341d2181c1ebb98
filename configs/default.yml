# The shipped weights. It needs KADID-10k in datasets/kadid10k: see docs/training.md.
name: iqagl-1.0
datasets:
  train:
    name: kadid10k
    split: {by: number}
    pristine: 4.6  # What people gave to unaltered images, on the scale 1 to 5.
    synthetic: 2000
    twins: 1400
    type: IqaglDataset
    batch_size_per_gpu: 16
    num_worker_per_gpu: 0
network: {preset: default}
train: {total_epoch: 20, learning_rate: 5.0e-3}

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
