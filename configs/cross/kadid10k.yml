# The paper's cross-database test: trained on KADID-10k, tested on CSIQ.
name: cross-kadid10k
datasets:
  train:
    name: kadid10k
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
  test_on: [{name: csiq}]

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
