# The paper's cross-database test: trained on CSIQ, tested on TID2013 and KADID-10k.
name: cross-csiq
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
  test_on: [{name: tid2013}, {name: kadid10k}]

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
