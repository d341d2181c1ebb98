# The paper's network and settings on CSIQ, with references split 60/20/20.
name: paper-csiq
datasets:
  train:
    name: csiq
    crop: 224
    type: IqaglDataset
    batch_size_per_gpu: 4
    num_worker_per_gpu: 4
network: {preset: paper}
train:
  total_epoch: 250
  learning_rate: 1.0e-4
  weight_decay: 1.0e-5
  warmup: 0

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
