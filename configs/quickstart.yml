# A first run, on a small set that it generates in datasets/quickstart.
name: quickstart
datasets:
  train:
    name: quickstart
    type: IqaglDataset
    batch_size_per_gpu: 8
    num_worker_per_gpu: 0
network: {preset: default}
train: {total_epoch: 8}

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
