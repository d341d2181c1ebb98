# The default network at the budget that all ablations share.
name: ablation-baseline
datasets:
  train:
    name: kadid10k
    split: {by: number}
    pristine: 4.6
    limit: {train: 1500, val: 300, test: 300}
    type: IqaglDataset
    batch_size_per_gpu: 16
    num_worker_per_gpu: 0
network: {preset: default}
train: {total_epoch: 6}

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
