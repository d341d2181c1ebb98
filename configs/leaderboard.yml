# iqagl leaderboard leaderboard --output DIR
# A set that is not in datasets/ is downloaded, as are the learned peers' weights.
metrics: [iqagl, topiq_fr, ahiq, dists, lpips, fsim, vsi, gmsd, ms_ssim, ssim, psnr]
datasets: [kadid10k, tid2013, csiq]
