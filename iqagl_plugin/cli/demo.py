"""`iqagl demo`."""

from iqagl_plugin.cli.common import DeviceOption, WeightsOption, load_metric, print_table


def demo(weights: WeightsOption = None, device: DeviceOption = None) -> None:
    """Score ladders of JPEG, blur and noise on a photograph that scikit-image ships."""
    from skimage import data

    from iqagl_plugin.data.ladders import rungs

    metric, photograph = load_metric(weights, device), data.chelsea() / 255
    reference = metric.prepare(photograph)
    rows = [("none", "", metric(photograph, reference).item())]
    for name, unit in (("jpeg", "quality"), ("blur", "sigma"), ("noise", "sigma")):
        for strength, distorted in rungs(name, photograph).items():
            rows.append((name, f"{unit} {strength:g}", metric(distorted, reference).item()))
    print_table(("distortion", "strength", "iqagl"), rows)
