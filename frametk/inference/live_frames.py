"""A classifier's probabilities for audio that arrives in pieces."""

from frametk.inference.frame_model import FrameModel


def window_and_hop(model: FrameModel) -> tuple[int, int]:
    """In the network's inputs, as `FrameModel.run` lays them out."""
    network = model.network
    window = max(
        model.input_grid.frames_in(model.window_seconds), network.shortest_input + 2 * network.stride
    )
    frames = min(round(window * model.hop_share) // network.stride, network.output_frames(window))
    return window, max(frames, 1) * network.stride
