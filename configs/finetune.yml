# Fine-tuning the shipped weights on your own ratings. Change the table, range and direction.
name: finetuned
datasets:
  train:
    name: my-ratings
    table: ratings.csv  # Columns reference, distorted and score; paths relative to the table.
    range: [1, 5]
    lower_better: false
    type: IqaglDataset
    batch_size_per_gpu: 16
    num_worker_per_gpu: 0
train: {start_from: shipped, total_epoch: 10, learning_rate: 2.0e-3, weight_decay: 0}

# For `python -m pyiqa.train`. `iqagl train` has the same defaults.
model_type: IqaglModel
manual_seed: 0
num_gpu: 1
path: {}
logger: {print_freq: 50, save_latest_freq: 200, use_tb_logger: true}
